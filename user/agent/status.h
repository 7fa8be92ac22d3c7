/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* The agent's state as JSON, for `riffle status`. */
#pragma once

#include <jansson.h>

#include "agent/agent.h"

int status_report(const struct agent *agent, json_t **report, struct error *error);

/* The part of a service's status that is about single tenants. */
json_t *status_of_tenants(const struct agent *agent, const struct service_config *service);
