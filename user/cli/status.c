// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
#include "cli/client.h"
#include "cli/commands.h"
#include "cli/output.h"

static void print_backends(const json_t *backends)
{
	int name = column_width(backends, "name", "BACKEND");
	int address = column_width(backends, "address", "ADDRESS");
	const json_t *backend;
	size_t i;

	printf("  %-*s  %-*s  %-8s %14s %16s\n", name, "BACKEND", address, "ADDRESS", "HEALTH",
	       "PACKETS", "BYTES");
	json_array_foreach(backends, i, backend) {
		const char *reason = text_at(backend, "reason");

		printf("  %-*s  %-*s  %-8s %14lld %16lld%s%s\n", name, text_at(backend, "name"),
		       address, text_at(backend, "address"), text_at(backend, "health"),
		       integer_at(backend, "packets"), integer_at(backend, "bytes"),
		       *reason ? "  out: " : "", reason);
	}
}

static void print_service(const json_t *service)
{
	const json_t *backends = json_object_get(service, "backends"), *backend, *count;
	size_t serving = 0, i;
	const char *outcome;

	json_array_foreach(backends, i, backend)
		serving += flag_at(backend, "serving");
	printf("\n%s: %s, key %s, shards of %lld, %lld listed tenants, %zu of %zu backends serving\n",
	       text_at(service, "name"), text_at(service, "forward"), text_at(service, "key"),
	       integer_at(service, "shard_size"), integer_at(service, "listed_tenants"), serving,
	       json_array_size(backends));
	json_object_foreach(json_object_get(service, "outcomes"), outcome, count)
		if (integer_at(count, "packets"))
			printf("  %s: %lld packets\n", outcome, integer_at(count, "packets"));
	print_backends(backends);
}

static void print_text(const json_t *status)
{
	const json_t *service;
	size_t i;

	printf("%s: %s, in %s mode, program %lld; %lld packets passed to the host\n",
	       text_at(status, "interface"),
	       flag_at(status, "forwarding") ? "forwarding" : "not forwarding",
	       text_at(status, "mode"), integer_at(status, "program_id"),
	       integer_at(json_object_get(status, "not_ours"), "packets"));
	printf("fingerprint %s\n", text_at(status, "fingerprint"));
	json_array_foreach(json_object_get(status, "services"), i, service)
		print_service(service);
}

static int run(const struct invocation *invocation, struct error *error)
{
	json_t *status;
	int err = ask_agent(invocation, json_pack("{s:s}", "command", "status"), &status, error);

	if (err)
		return err;
	print_report(invocation, status, print_text);
	if (!flag_at(status, "attached"))
		err = fail(error, -ENXIO,
			   "something else removed the program; a reload attaches it again");
	else if (!flag_at(status, "forwarding"))
		err = fail(error, -EAGAIN, "waiting for the first checks");
	json_decref(status);
	return err;
}

const struct command status_command = {
	.name = "status",
	.summary = "Show the services, their backends and their counters",
	.details = "Exits with 0 once the balancer forwards.\n",
	.options = { &json_option, &state_dir_option },
	.run = run,
};
