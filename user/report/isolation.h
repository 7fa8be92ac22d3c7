/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* How well a service's plan isolates tenants and spreads their load, for `riffle plan`. */
#pragma once

#include <jansson.h>

#include "plan/plan.h"

json_t *isolation_report(const struct plan *plan, const struct service_config *service);
