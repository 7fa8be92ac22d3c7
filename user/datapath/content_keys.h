/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* Writes what the program needs in order to read a service's key from datagrams. */
#pragma once

#include "datapath/tables.h"

void content_keys_add(struct tables *tables, struct service *service,
		      const struct service_config *config, const struct service_plan *plan);
