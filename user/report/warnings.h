/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* What is allowed in a plan, but may surprise. */
#pragma once

#include <jansson.h>

#include "plan/fleet.h"
#include "plan/plan.h"

/* An array of sentences. `report` is the rest of the service's isolation report. */
json_t *plan_warnings(const struct plan *plan, const struct service_config *service,
		      const struct fleet *fleet, const json_t *report);
