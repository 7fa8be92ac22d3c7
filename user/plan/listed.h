/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/*
 * The shards of listed tenants. Those with explicit backends come first, then the others in order
 * of their names' hashes. Each takes the best shard, by its own ranking, that the earlier ones
 * leave, so most keep their first choice and a change disturbs few.
 */
#pragma once

#include "plan/groups.h"
#include "plan/plan.h"

int plan_listed(const struct config *config, const struct service_config *service,
		struct groups *groups, struct service_plan *plan, struct progress *progress,
		struct error *error);
