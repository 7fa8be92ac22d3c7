/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* Turns the packets of a capture file into queries for `riffle explain`. */
#pragma once

#include "base/error.h"

typedef int query_handler(void *context, char *query, struct error *error);

/* Passes over what is not TCP or UDP. */
int capture_read(const char *path, query_handler *on_query, void *context, struct error *error);
