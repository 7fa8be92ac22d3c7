/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* Writes services' and tenants' limits, and makes room for the program to enforce them. */
#pragma once

#include "datapath/tables.h"

void limits_begin(struct tables *tables, const struct config *config);
void limits_add(struct tables *tables, struct service *service, const struct service_config *config,
		const struct service_plan *plan);
