// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
#include "cli/load.h"

#include "base/progress.h"
#include "config/config.h"

int require_option(const struct invocation *invocation, const struct command_option *option,
		   struct error *error)
{
	if (option_value(invocation, option))
		return 0;
	return fail(error, MISUSE, "give --%s %s", option->name, option->value);
}

int load_plan(const struct invocation *invocation, const struct command_option *option,
	      struct plan **plan, struct error *error)
{
	*plan = NULL;
	return require_option(invocation, option, error)
		       ?: config_load(option_value(invocation, option), progress_bar, plan, error);
}
