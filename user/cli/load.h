/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* The configuration that an option names. */
#pragma once

#include "cli/command.h"
#include "plan/plan.h"

int require_option(const struct invocation *invocation, const struct command_option *option,
		   struct error *error);
int load_plan(const struct invocation *invocation, const struct command_option *option,
	      struct plan **plan, struct error *error);
