// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
#include <string.h>
#include <time.h>

#include "cli/client.h"
#include "cli/commands.h"
#include "cli/output.h"

static void print_backends(const json_t *backends, const char *title)
{
	int name = column_width(backends, "name", title);
	int address = column_width(backends, "address", "ADDRESS");
	const json_t *backend;
	size_t i;

	if (json_array_size(backends))
		printf("  %-*s  %-*s  %-8s %14s %16s %8s\n", name, title, address, "ADDRESS",
		       "HEALTH", "PACKETS", "BYTES", "PINS");
	json_array_foreach(backends, i, backend) {
		const char *reason = text_at(backend, "reason");

		printf("  %-*s  %-*s  %-8s %14lld %16lld %8lld%s%s%s\n", name,
		       text_at(backend, "name"), address, text_at(backend, "address"),
		       text_at(backend, "health"), integer_at(backend, "packets"),
		       integer_at(backend, "bytes"), integer_at(backend, "pins"),
		       *reason			   ? "  out: "
		       : flag_at(backend, "spare") ? "  a spare"
						   : "",
		       reason,
		       flag_at(backend, "drained") && flag_at(backend, "safe_to_stop")
			       ? ", and safe to stop"
			       : "");
	}
}

static void print_transit(const json_t *transit)
{
	time_t until = integer_at(transit, "until");
	char when[32];

	if (!json_is_object(transit))
		return;
	strftime(when, sizeof(when), "%F %T", localtime(&until));
	printf("  in transit until %s%s%s\n", when,
	       flag_at(transit, "shards") ? ", with changed shards" : "",
	       flag_at(transit, "delayed") ? "; the pin table was full, which delays it" : "");
	print_some("    backends that change", json_object_get(transit, "backends"));
}

static void print_tenants(const json_t *service)
{
	const json_t *each;
	size_t i;

	json_array_foreach(json_object_get(service, "quarantines"), i, each) {
		printf("  in quarantine: %s, %s", text_at(each, "tenant"),
		       strcmp(text_at(each, "action"), "drop") ? "on the spares" : "dropped");
		if (integer_at(each, "until"))
			printf(", for %lld s more", integer_at(each, "until") - time(NULL));
		putchar('\n');
	}
	json_array_foreach(json_object_get(json_object_get(service, "hot"), "shards"), i, each) {
		printf("  hot: %s, which has gained", text_at(each, "tenant"));
		print_words(json_object_get(each, "extra_backends"));
		putchar('\n');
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
	if (integer_at(json_object_get(service, "no_key"), "packets"))
		printf("  of these, with no readable key: %lld packets\n",
		       integer_at(json_object_get(service, "no_key"), "packets"));
	print_transit(json_object_get(service, "transit"));
	print_tenants(service);
	print_backends(backends, "BACKEND");
	print_backends(json_object_get(service, "departed"), "DEPARTED");
}

static void print_text(const json_t *status)
{
	const json_t *service, *peer;
	size_t i;

	printf("%s: %s, in %s mode, program %lld; %lld packets passed to the host\n",
	       text_at(status, "interface"),
	       flag_at(status, "forwarding") ? "forwarding" : "not forwarding",
	       text_at(status, "mode"), integer_at(status, "program_id"),
	       integer_at(json_object_get(status, "not_ours"), "packets"));
	printf("fingerprint %s\n", text_at(status, "fingerprint"));
	json_array_foreach(json_object_get(status, "peers"), i, peer)
		printf("peer %s: %s\n", text_at(peer, "address"), text_at(peer, "state"));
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
