/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* The agent's state as JSON, for `riffle status`. */
#pragma once

#include <jansson.h>

#include "agent/agent.h"

int status_report(const struct agent *agent, json_t **report, struct error *error);
