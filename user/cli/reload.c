/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
#include "cli/client.h"
#include "cli/commands.h"

static int run(const struct invocation *invocation, struct error *error)
{
	return ask_agent(invocation,
			 json_pack("{s:s, s:b}", "command", "reload", "force",
				   !!option_value(invocation, &force_option)),
			 NULL, error);
}

const struct command reload_command = {
	.name = "reload",
	.summary = "Have the agent read its configuration again",
	.details = "It is all or nothing, and open connections keep their backends.\n",
	.options = { &force_option, &state_dir_option },
	.run = run,
};
