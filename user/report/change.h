/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* Which tenants and what share of flows a change moves, for `riffle plan --from`. */
#pragma once

#include <jansson.h>

#include "plan/plan.h"

/* `service` is of the new plan. Null if the old one does not have it. */
json_t *change_report(const struct plan *old_plan, const struct plan *plan,
		      const struct service_config *service);
