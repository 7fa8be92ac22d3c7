/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
#include "base/duration.h"
#include "base/log.h"
#include "base/text.h"
#include "cli/client.h"
#include "cli/commands.h"

static const struct command_option drop_option = { "drop", NULL,
						   "drop its packets, even if there are spares" };
static const struct command_option for_option = { "for", "DURATION",
						  "release it after this long, such as 10m" };

static int ask(const struct invocation *invocation, bool release, struct error *error)
{
	const char *duration = option_value(invocation, &for_option);
	unsigned int for_ms = 0;
	json_t *result;
	int err;

	if (invocation->operand_count != 1)
		return fail(error, MISUSE,
			    "give one tenant: its name, or its key as `riffle top` shows it");
	if (duration && (!duration_parse(duration, &for_ms) || !for_ms))
		return fail(error, MISUSE,
			    "--for is \"%s\"; it must be a duration such as 90s, 10m or 2h",
			    duration);
	err = ask_agent(invocation,
			json_pack("{s:s, s:s, s:s*, s:b, s:b, s:I}", "command", "quarantine",
				  "tenant", *invocation->operands, "service",
				  option_value(invocation, &service_option), "release", release,
				  "drop", !!option_value(invocation, &drop_option), "for_ms",
				  (json_int_t)for_ms),
			&result, error);
	if (!err) {
		puts(json_string_value(result));
		json_decref(result);
	}
	return err;
}

static int run_quarantine(const struct invocation *invocation, struct error *error)
{
	return ask(invocation, false, error);
}

static int run_release(const struct invocation *invocation, struct error *error)
{
	return ask(invocation, true, error);
}

const struct command quarantine_command = {
	.name = "quarantine",
	.operands = "TENANT",
	.summary = "Move a tenant to the spares, or drop it, with its open connections",
	.details =
		"TENANT is a listed tenant's name, a key, or a flow in quotes. With no spares it is dropped.\n",
	.options = { &service_option, &drop_option, &for_option, &state_dir_option },
	.run = run_quarantine,
};

const struct command release_command = {
	.name = "release",
	.operands = "TENANT",
	.summary = "End a tenant's quarantine",
	.options = { &service_option, &state_dir_option },
	.run = run_release,
};
