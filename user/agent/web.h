/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* The HTTP server for /metrics and /ready. */
#pragma once

#include "agent/agent.h"

struct web;

int web_open(struct agent *agent, const struct endpoint *endpoint, struct web **web,
	     struct error *error);
void web_close(struct web *web);
const struct endpoint *web_endpoint(const struct web *web);
