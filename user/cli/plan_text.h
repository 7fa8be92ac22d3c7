/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* Lays out the report of `riffle plan` for people. */
#pragma once

#include <jansson.h>

void print_plan_text(const json_t *report);
