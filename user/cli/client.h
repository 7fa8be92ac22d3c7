/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* The command line's side of the control socket. */
#pragma once

#include <jansson.h>

#include "cli/command.h"

/* Takes over the request. Returns -ECONNREFUSED if no agent is running. */
int ask_agent(const struct invocation *invocation, json_t *request, json_t **result,
	      struct error *error);
