/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
#include <limits.h>
#include <unistd.h>

#include "base/log.h"
#include "base/memory.h"
#include "base/text.h"
#include "cli/client.h"
#include "cli/commands.h"
#include "cli/output.h"

enum {
	POLL_US = 100000
};

static const struct command_option tenant_option = { "tenant", "TENANT",
						     "only this tenant, as `riffle top` names it" };
static const struct command_option backend_option = { "backend", "NAME",
						      "only packets forwarded to this backend" };
static const struct command_option outcome_option = { "outcome", "OUTCOME",
						      "only packets with this outcome" };
static const struct command_option address_option = { "address", "PREFIX",
						      "only packets from or to these addresses" };
static const struct command_option count_option = { "count", "N", "exit after so many packets",
						    .letter = 'n' };

static void print_packet(const struct invocation *invocation, const json_t *packet)
{
	const json_t *member;
	size_t i;

	if (option_value(invocation, &json_option)) {
		json_dumpf(packet, stdout, 0);
		putchar('\n');
		return;
	}
	printf("%s%s %lld B  %s  %s [", text_at(packet, "flow"),
	       flag_at(packet, "syn") ? " SYN" : "", integer_at(packet, "bytes"),
	       text_at(packet, "service"), text_at(packet, "tenant"));
	json_array_foreach(json_object_get(packet, "shard"), i, member)
		printf("%s%s", i ? " " : "", json_string_value(member));
	printf("] -> %s%s%s\n", text_at(packet, "backend"), *text_at(packet, "backend") ? " " : "",
	       text_at(packet, "outcome"));
}

static json_t *request_of(const struct invocation *invocation)
{
	return json_pack("{s:s, s:s*, s:s*, s:s*, s:s*, s:s*}", "command", "trace", "service",
			 option_value(invocation, &service_option), "tenant",
			 option_value(invocation, &tenant_option), "backend",
			 option_value(invocation, &backend_option), "outcome",
			 option_value(invocation, &outcome_option), "address",
			 option_value(invocation, &address_option));
}

static int run(const struct invocation *invocation, struct error *error)
{
	const char *count_text = option_value(invocation, &count_option);
	unsigned long left = LONG_MAX;
	json_t *request, *result, *packet;
	size_t i;
	int err = 0;

	if (count_text && !text_to_number(count_text, 1, LONG_MAX, &left))
		return fail(error, MISUSE, "--count is \"%s\"; it must be a number above 0",
			    count_text);
	request = request_of(invocation);
	while (left && !(err = ask_agent(invocation, json_incref(request), &result, error))) {
		if (!json_object_get(request, "next"))
			log_line("tracing; Ctrl-C ends it");
		json_object_set(request, "next", json_object_get(result, "next"));
		for (i = 0;
		     left && (packet = json_array_get(json_object_get(result, "packets"), i));
		     i++, left--)
			print_packet(invocation, packet);
		json_decref(result);
		fflush(stdout);
		usleep(left ? POLL_US : 0);
	}
	json_decref(request);
	return err;
}

const struct command trace_command = {
	.name = "trace",
	.summary = "Print sampled live decisions: packet, tenant, shard, backend and outcome",
	.options = { &service_option, &tenant_option, &backend_option, &outcome_option,
		     &address_option, &count_option, &json_option, &state_dir_option },
	.run = run,
};
