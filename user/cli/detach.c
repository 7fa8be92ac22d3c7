// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
#include <string.h>
#include <unistd.h>

#include "agent/instance.h"
#include "base/log.h"
#include "cli/client.h"
#include "cli/commands.h"

static const struct command_option interface_option = {
	"interface", "NAME", "if it was renamed, or the state directory is lost", .letter = 'i'
};

static int detach_unattended(const char *state_dir, const char *interface, struct error *error)
{
	char recalled[IFNAMSIZ];
	unsigned int ifindex;
	int err = recall_interface(state_dir, recalled, error), claim;

	if (err == -ENOENT && !interface) {
		log_line(
			"%s records no interface, so there is nothing to detach; --interface names one",
			state_dir);
		return 0;
	}
	if (err && !interface)
		return err;
	if (!err && !interface && !if_nametoindex(recalled))
		return fail(
			error, -ENODEV,
			"there is no interface \"%s\" here; if it was renamed, give --interface, and if it was deleted, so was the program",
			recalled);
	if (!err && interface && strcmp(interface, recalled) != 0 && if_nametoindex(recalled))
		return fail(error, -EINVAL, "%s belongs to %s, not %s", state_dir, recalled,
			    interface);
	claim = claim_interface(interface ?: recalled, &ifindex, error);
	if (claim < 0)
		return claim;
	err = instance_detach(state_dir, ifindex, error);
	close(claim);
	return err;
}

static int run(const struct invocation *invocation, struct error *error)
{
	const char *interface = option_value(invocation, &interface_option);
	int err = ask_agent(invocation,
			    json_pack("{s:s, s:s*}", "command", "detach", "interface", interface),
			    NULL, error);

	return err == -ECONNREFUSED
		       ? detach_unattended(option_state_dir(invocation), interface, error)
		       : err;
}

const struct command detach_command = {
	.name = "detach",
	.summary = "Stop forwarding, and remove all that Riffle put in the kernel",
	.details = "A running agent exits.\n",
	.options = { &interface_option, &state_dir_option },
	.run = run,
};
