/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* The listed tenants' shards as CSV, for `riffle plan --shards`. */
#pragma once

#include <stdio.h>

#include "plan/plan.h"

void shards_csv_write(FILE *out, const struct plan *plan, const struct service_config *services,
		      size_t count);
