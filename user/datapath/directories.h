/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* Builds the directories by which a key finds its listed tenant. */
#pragma once

#include "datapath/tables.h"

void directories_add(struct tables *tables, struct layout *layout,
		     const struct service_config *service, const struct service_plan *plan);
