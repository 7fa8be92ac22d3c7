/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/*
 * What operators have set by command, as JSON for a state file or a peer. Each carries the time at
 * which it was set, and the latest wins.
 */
#pragma once

#include <jansson.h>

#include "datapath/tables.h"

void override_drain(struct tables *tables, __u32 slot, bool drained, __u64 changed_ms);

json_t *overrides_export(const struct tables *tables);

/* Passes over names that are not configured here. Returns whether anything was newer. */
bool overrides_merge(struct tables *tables, const json_t *overrides);
