/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* Turns what the records say of the backends into the views that packets read. */
#pragma once

#include "datapath/tables.h"

/* Switches each service whose backends have changed to a new view. */
void views_publish(struct tables *tables);

/* Whether the backend takes new flows in its service's current view. */
bool views_is_serving(const struct tables *tables, __u32 slot);

/* Whether every service has had its first verdicts, and so forwards. */
bool views_are_open(const struct tables *tables);
