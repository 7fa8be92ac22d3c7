// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
#include "agent/agent.h"
#include "cli/commands.h"
#include "cli/load.h"

static int run(const struct invocation *invocation, struct error *error)
{
	return require_option(invocation, &config_option, error)
		       ?: agent_run(option_value(invocation, &config_option),
				    option_state_dir(invocation),
				    option_value(invocation, &force_option), error);
}

const struct command run_command = {
	.name = "run",
	.summary = "Attach the balancer and run the agent, in the foreground",
	.details = "SIGHUP reloads the configuration. When the agent exits, forwarding goes on.\n",
	.options = { &config_option, &force_option, &state_dir_option },
	.run = run,
};
