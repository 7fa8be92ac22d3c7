/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* Reads and writes views: each is a level for every backend of a service. */
#pragma once

#include "datapath/tables.h"

enum level view_level(const struct tables *tables, __u32 slot, __u8 view);

/* One of the phase's views if it has these levels, by slot, or else an unused one, written now. */
__u8 view_with(struct tables *tables, __u32 id, union phase phase, const __u8 *levels);

/* Whether the backend takes new flows. */
bool views_is_serving(const struct tables *tables, __u32 slot);

/* Whether any backend of the service does. */
bool views_can_serve(const struct tables *tables, __u32 id);

/* Whether every service has had its first verdicts, and so forwards. */
bool views_are_open(const struct tables *tables);
