/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* Reads the counters. */
#pragma once

#include "datapath/generation.h"

/* The caller frees them, even after an error. */
int counts_read(const struct generation *generation, struct counts *counts, struct error *error);
void counts_free(struct counts *counts);

extern const char *const outcome_names[];
