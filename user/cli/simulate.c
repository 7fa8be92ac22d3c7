// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
#include <string.h>

#include "base/memory.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/load.h"
#include "cli/output.h"
#include "datapath/decide.h"
#include "plan/population.h"
#include "report/blast.h"
#include "report/query.h"

static const struct command_option poison_option = { "poison", "TENANT",
						     "a tenant or key that kills its whole shard" };
static const struct command_option down_option = { "down", "BACKEND",
						   "a backend that fails, by name or address",
						   .repeats = true };
static const struct command_option zone_option = { "zone", "ZONE", "a zone that fails",
						   .repeats = true };
static const struct command_option backends_option = { "backends", "N",
						       "with no file: the size of the fleet" };
static const struct command_option tenants_option = { "tenants", "N",
						      "with no file: the number of tenants" };

struct scenario {
	const struct plan *plan;
	const struct service_config *service;
	const struct tenant_config *culprit;
	bool *failed;
};

static struct decision decide_offline(const struct scenario *scenario,
				      const struct question *question)
{
	struct decision decision;
	struct tables tables;

	/* A first generation has room for any plan. */
	tables_build(&tables, scenario->plan, &(struct history){ 0 }, &(struct error){ "" });
	decision = decide(&tables, tables_find_service(&tables, scenario->service->name), question,
			  NO_BACKEND);
	tables_free(&tables);
	return decision;
}

static int poison(struct scenario *scenario, const char *key, struct error *error)
{
	const struct service_config *service = scenario->service;
	struct population population = listed_population(scenario->plan, service);
	struct decision decision = { 0 };
	struct question question;
	struct members members;

	scenario->culprit = service_find_tenant(service, key);
	if (!scenario->culprit) {
		if (query_parse_key(key, service, &question, error))
			return -EINVAL;
		decision = decide_offline(scenario, &question);
		if (!decision.shard_size)
			return 0; /* it is dropped */
		scenario->culprit =
			plan_tenant_at(scenario->plan, service, decision.tenant.listed_start);
	}
	if (!scenario->culprit)
		population = unlisted_population(scenario->plan, service);
	members = population_shard(&population, scenario->culprit
							? scenario->culprit - service->tenants
							: decision.row);
	/* It kills machines, and so every name at their addresses. Under rehash it finds all. */
	for (size_t i = 0; i < service->backend_count; i++)
		FOR_EACH(member, members.backends, members.count)
			scenario->failed[i] |= address_equal(&service->backends[i].address,
							     &service->backends[*member].address) ||
					       (service->when_shard_down == SHARD_DOWN_SPARES &&
						service->backends[i].spare) ||
					       (service->when_shard_down == SHARD_DOWN_REHASH &&
						service->backends[i].weight);
	return 0;
}

static int fail_matching(struct scenario *scenario, const char *text, bool by_zone,
			 struct error *error)
{
	const struct service_config *service = scenario->service;
	union address address = { 0 };
	bool found = false;

	address_parse(text, &address);
	FOR_EACH(backend, service->backends, service->backend_count) {
		if (by_zone ? backend->zone && !strcmp(backend->zone, text)
			    : !strcmp(backend->name, text) ||
				      (backend->host && !strcmp(backend->host, text)) ||
				      address_equal(&backend->address, &address))
			scenario->failed[backend - service->backends] = found = true;
	}
	return found ? 0
		     : fail(error, -ENOENT, "service \"%s\" has no %s \"%s\"", service->name,
			    by_zone ? "zone" : "backend", text);
}

static void print_population(const json_t *blast, const char *title)
{
	const json_t *busiest = json_object_get(blast, "busiest_survivor");

	if (!json_is_object(blast))
		return;
	printf("%s tenants: %.4g%% lose everything, and %.4g%% lose part of their shard\n", title,
	       100 * real_at(blast, "share_losing_all"), 100 * real_at(blast, "share_losing_part"));
	print_some("  losing everything", json_object_get(blast, "losing_all"));
	print_some("  losing part", json_object_get(blast, "losing_part"));
	if (json_is_object(busiest))
		printf("  the busiest survivor, %s, carries %.1f%% more; the most that any gains is %.1f%%\n",
		       text_at(busiest, "name"), 100 * real_at(busiest, "extra_load"),
		       100 * real_at(busiest, "largest_extra_load"));
}

static void print_blast(const json_t *report)
{
	if (!json_array_size(json_object_get(report, "failed")))
		puts("no backend fails, since that key is dropped");
	print_some("backends that fail", json_object_get(report, "failed"));
	print_population(json_object_get(report, "listed"), "listed");
	print_population(json_object_get(report, "unlisted"), "unlisted");
	if (!strcmp(text_at(report, "when_shard_down"), "spares"))
		puts("tenants that lose everything borrow the spares, unless those have failed too");
	if (!strcmp(text_at(report, "when_shard_down"), "rehash"))
		puts("under rehash, tenants that lose everything move to the survivors, and a poison tenant kills them all");
}

static int simulate_failure(const struct invocation *invocation, const struct plan *plan,
			    struct error *error)
{
	struct scenario scenario = { plan };
	const char *text;
	int err = config_choose_service(plan->config, option_value(invocation, &service_option),
					&scenario.service, error);

	if (err)
		return err;
	scenario.failed = allocate(scenario.service->backend_count, sizeof(*scenario.failed));
	if ((text = option_value(invocation, &poison_option)))
		err = poison(&scenario, text, error);
	for (size_t i = 0; !err && (text = option_nth(invocation, &down_option, i)); i++)
		err = fail_matching(&scenario, text, false, error);
	for (size_t i = 0; !err && (text = option_nth(invocation, &zone_option, i)); i++)
		err = fail_matching(&scenario, text, true, error);
	if (!err) {
		json_t *report =
			blast_report(plan, scenario.service, scenario.failed, scenario.culprit);

		print_report(invocation, report, print_blast);
		json_decref(report);
	}
	free(scenario.failed);
	return err;
}

static void print_headroom(const json_t *size, const char *key)
{
	if (json_is_real(json_object_get(size, key)))
		printf(" %9.1f%%", 100 * real_at(size, key));
	else
		printf(" %10s", "-");
}

static void print_sizing(const json_t *report)
{
	const json_t *size;
	size_t i;

	printf("One of %lld tenants kills its shard of %lld backends. Of the others:\n\n",
	       integer_at(report, "tenants"), integer_at(report, "backends"));
	puts("shard   possible      lose everything      lose   lose all,      fleet     tenant\n"
	     " size     shards       share   tenants     part   if fixed    headroom   headroom");
	json_array_foreach(json_object_get(report, "sizes"), i, size) {
		printf("%5lld %10.4g %10.3g%% %9.3g %7.3g%% %9.3g%% ",
		       integer_at(size, "shard_size"), real_at(size, "possible_shards"),
		       100 * real_at(size, "share_losing_all"), real_at(size, "tenants_losing_all"),
		       100 * real_at(size, "share_losing_part"),
		       100 * real_at(size, "fixed_share_losing_all"));
		print_headroom(size, "fleet_headroom");
		print_headroom(size, "tenant_headroom");
		putchar('\n');
	}
	puts("\nFleet headroom is the extra load on the survivors. Tenant headroom is the extra that a\n"
	     "tenant puts on the rest of its shard when one member fails.");
}

static int tabulate_sizes(const struct invocation *invocation, struct error *error)
{
	unsigned long backends, tenants;
	json_t *report;

	if (!text_to_number(option_value(invocation, &backends_option) ?: "", 1, BACKENDS_MAX,
			    &backends) ||
	    !text_to_number(option_value(invocation, &tenants_option) ?: "", 1, 1UL << 53,
			    &tenants))
		return fail(
			error, MISUSE,
			"give -c FILE and a failure, or --backends (1 to %d) and --tenants (1 or more)",
			BACKENDS_MAX);
	report = sizing_report(backends, tenants);
	print_report(invocation, report, print_sizing);
	json_decref(report);
	return 0;
}

static int run(const struct invocation *invocation, struct error *error)
{
	bool has_failure = option_value(invocation, &poison_option) ||
			   option_value(invocation, &down_option) ||
			   option_value(invocation, &zone_option);
	struct plan *plan;
	int err;

	if (!has_failure && !option_value(invocation, &config_option))
		return tabulate_sizes(invocation, error);
	if (!has_failure || option_value(invocation, &backends_option) ||
	    option_value(invocation, &tenants_option))
		return fail(
			error, MISUSE,
			"with a file, give --poison, --down or --zone, and not --backends or --tenants");
	err = load_plan(invocation, &config_option, &plan, error)
		      ?: simulate_failure(invocation, plan, error);
	plan_free(plan);
	return err;
}

const struct command simulate_command = {
	.name = "simulate",
	.summary =
		"Say who is hurt if a tenant, backend or zone fails, or help choose a shard size",
	.options = { &config_option, &service_option, &poison_option, &down_option, &zone_option,
		     &backends_option, &tenants_option, &json_option },
	.run = run,
};
