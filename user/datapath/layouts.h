/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* Writes services' shards into the tables. */
#pragma once

#include "datapath/tables.h"

/* Gives each table of layouts its unused entry 0, since a map cannot be empty. */
void layouts_begin(struct tables *tables);

/* `slots` is parallel to the service's backends. */
struct layout layout_add(struct tables *tables, const struct service_config *service,
			 const struct service_plan *plan, const __u16 *slots);
