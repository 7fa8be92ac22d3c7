/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* What each backend should be used for, going by its record. */
#pragma once

#include "datapath/tables.h"

bool backend_has_failed(const struct backend_record *record);

/* As users see it. A name with no address is down, though no check can say so. */
enum health backend_health(const struct backend_record *record);

/* Opening with only the quickest backends would send flows to them that must then move. */
bool all_have_verdicts(const struct tables *tables, __u32 id);

/* A healthy one, even if it is drained, or has been removed and its successors are unchecked. */
bool reaches_a_backend(const struct tables *tables, __u32 id);

/*
 * Fills in the levels of the service's backends, by slot. Returns how many shards have no member
 * that serves, and would have one but for a drain.
 */
size_t levels_wanted(const struct tables *tables, __u32 id, __u8 *levels);

/* The same, were every backend up that is not drained. */
void levels_at_best(const struct tables *tables, __u32 id, __u8 *levels);
