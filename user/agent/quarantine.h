/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* The requests of `riffle quarantine` and `riffle release`. */
#pragma once

#include <jansson.h>

#include "agent/agent.h"

int quarantine_request(struct agent *agent, const json_t *request, json_t **result,
		       struct error *error);

/* The service's quarantines that are in force. */
json_t *quarantines_report(const struct agent *agent, const struct service_config *service);
