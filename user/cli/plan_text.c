// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
#include "cli/plan_text.h"

#include "cli/output.h"

enum {
	LOADS_SHOWN = 32
};

static void print_overlap(const json_t *overlap, const char *what)
{
	const json_t *histogram = json_object_get(overlap, "histogram"), *pairs;
	double all = 0;
	size_t shared;

	json_array_foreach(histogram, shared, pairs)
		all += json_number_value(pairs);
	if (all == 0)
		return;
	printf("    largest overlap: %lld %s%s\n", integer_at(overlap, "largest"), what,
	       flag_at(overlap, "estimated") ? ", in a sample" : "");
	json_array_foreach(histogram, shared, pairs)
		printf("      %2zu shared %16lld pairs %10.4g%%\n", shared,
		       json_integer_value(pairs), 100 * json_number_value(pairs) / all);
}

static void print_loads(const json_t *loads, const char *kind)
{
	int width = column_width(loads, "name", "");
	const json_t *load;
	size_t i;

	if (json_array_size(loads) > LOADS_SHOWN) {
		printf("      --json has each %s's\n", kind);
		return;
	}
	json_array_foreach(loads, i, load)
		printf("      %s %-*s %6.2f%% %6.2fx\n", kind, width, text_at(load, "name"),
		       100 * real_at(load, "share"), real_at(load, "load"));
}

static void print_population(const json_t *population, const char *title)
{
	const json_t *busiest = json_object_get(population, "busiest");

	if (!json_is_object(population))
		return;
	printf("  %s: %lld\n", title, integer_at(population, "count"));
	print_overlap(json_object_get(population, "overlap"), "backends");
	print_overlap(json_object_get(population, "address_overlap"), "real addresses");
	printf("    load: the busiest backend, %s, carries %.2f times its share\n",
	       text_at(busiest, "name"), real_at(busiest, "load"));
	print_loads(json_object_get(population, "zones"), "zone");
	print_loads(json_object_get(population, "backends"), "backend");
}

static void print_chance(const char *title, double chance)
{
	if (chance > 0)
		printf("    %s: 1 in %.4g\n", title, 1 / chance);
}

static void print_change(const json_t *change)
{
	json_t *moved = json_object_get(change, "moved"), *names = json_array(), *share;
	const char *name;

	printf("  the change moves %.2f%% of unlisted tenants' flows, and %.2f%% of listed tenants'\n",
	       100 * real_at(change, "unlisted_flows_moved"),
	       100 * real_at(change, "listed_flows_moved"));
	json_object_foreach(moved, name, share)
		json_array_append_new(
			names, json_sprintf("%s (%.0f%%)", name, 100 * json_real_value(share)));
	print_some("    tenants moved", names);
	print_some("    tenants added", json_object_get(change, "added"));
	print_some("    tenants removed", json_object_get(change, "removed"));
	print_some("    tenants whose keys change", json_object_get(change, "keys_changed"));
	json_decref(names);
}

static void print_service(const json_t *service)
{
	const json_t *chance = json_object_get(service, "whole_shard_chance"),
		     *fixed = json_object_get(service, "fixed_shards");
	const json_t *change = json_object_get(service, "change"), *warning;
	size_t i;

	printf("\n%s: key %s, shards of %lld from %lld backends at %lld addresses: %.15g possible shards\n",
	       text_at(service, "name"), text_at(service, "key"), integer_at(service, "shard_size"),
	       integer_at(service, "backends"), integer_at(service, "addresses"),
	       real_at(service, "possible_shards"));
	if (integer_at(service, "spares"))
		printf("  spares among those, which are in no shard: %lld\n",
		       integer_at(service, "spares"));
	print_population(json_object_get(service, "listed"), "listed tenants");
	print_population(json_object_get(service, "rows"), "rows for unlisted tenants");
	puts("  chance of sharing a whole shard");
	print_chance("two unlisted tenants", real_at(chance, "with_an_unlisted_tenant"));
	print_chance("an unlisted and a listed tenant", real_at(chance, "with_a_listed_tenant"));
	print_chance("any two tenants, were the fleet cut into fixed shards",
		     real_at(fixed, "whole_shard_chance"));
	if (json_is_object(change))
		print_change(change);
	else if (change)
		puts("  the service is new");
	json_array_foreach(json_object_get(service, "warnings"), i, warning)
		printf("  warning: %s\n", json_string_value(warning));
}

void print_plan_text(const json_t *report)
{
	const json_t *service;
	size_t i;

	printf("fingerprint %s\n", text_at(report, "fingerprint"));
	print_some("services removed", json_object_get(report, "removed_services"));
	json_array_foreach(json_object_get(report, "services"), i, service)
		print_service(service);
}
