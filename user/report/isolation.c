// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
#include "report/isolation.h"

#include "base/json.h"
#include "base/memory.h"
#include "plan/groups.h"
#include "plan/overlaps.h"
#include "report/warnings.h"

static json_t *overlap_json(const struct population *population, bool by_address)
{
	struct overlaps overlaps = overlaps_count(population, by_address);
	json_t *histogram = json_array();

	FOR_EACH(pairs, overlaps.pairs, overlaps.largest + 1)
		json_array_append_new(histogram, json_integer((json_int_t)*pairs));
	return json_pack("{s:i, s:o, s:b}", "largest", (int)overlaps.largest, "histogram",
			 histogram, "estimated", overlaps.estimated);
}

static double total_weight(const struct service_config *service)
{
	double weight = 0;

	FOR_EACH(backend, service->backends, service->backend_count)
		weight += backend->weight;
	return weight;
}

static json_t *load_json(const char *name, double share, double fair_share)
{
	return json_pack("{s:s, s:f, s:f}", "name", name, "share", share, "load",
			 fair_share > 0 ? share / fair_share : 0);
}

static json_t *zones_json(const struct service_config *service, const struct fleet *fleet,
			  const double *shares)
{
	double weight = total_weight(service);
	json_t *zones = json_array();

	FOR_EACH(zone, fleet->zones, service->backends->zone ? fleet->zone_count : 0) {
		double share = 0, zone_weight = 0;

		FOR_EACH(index, fleet->backends + zone->first, zone->count) {
			share += shares[*index];
			zone_weight += service->backends[*index].weight;
		}
		json_array_append_new(
			zones, load_json(service->backends[fleet->backends[zone->first]].zone,
					 share, zone_weight / weight));
	}
	return zones;
}

static json_t *population_json(const struct population *population, const struct fleet *fleet,
			       bool has_virtual)
{
	const struct service_config *service = population->service;
	double weight = total_weight(service), *shares;
	json_t *backends, *busiest = NULL, *report;

	if (!population->count)
		return json_null();
	shares = population_load(population, NULL);
	backends = json_array();
	for (size_t i = 0; i < service->backend_count; i++) {
		json_t *load = load_json(service->backends[i].name, shares[i],
					 service->backends[i].weight / weight);

		if (real_at(load, "load") > real_at(busiest, "load"))
			busiest = load;
		json_array_append_new(backends, load);
	}
	report =
		json_pack("{s:I, s:o, s:o*, s:O, s:o, s:o}", "count", (json_int_t)population->count,
			  "overlap", overlap_json(population, false), "address_overlap",
			  has_virtual ? overlap_json(population, true) : NULL, "busiest", busiest,
			  "backends", backends, "zones", zones_json(service, fleet, shares));
	free(shares);
	return report;
}

static double possible_shards(const struct plan *plan, const struct service_config *service,
			      const struct fleet *fleet)
{
	struct groups groups;
	double count;

	if (!service_has_groups(service))
		return fleet_shard_count(fleet, service->shard_size);
	groups_init(&groups, &plan->config->secret, service);
	count = (double)groups.count;
	groups_free(&groups);
	return count;
}

json_t *isolation_report(const struct plan *plan, const struct service_config *service)
{
	struct population listed = listed_population(plan, service),
			  rows = unlisted_population(plan, service);
	size_t addresses, fixed;
	struct fleet fleet;
	json_t *report;
	double possible;

	free(backends_by_address(service, &addresses));
	fleet_init(&fleet, &plan->config->secret, service, NULL);
	possible = possible_shards(plan, service, &fleet);
	fixed = service_has_groups(service) ? (size_t)possible : fleet.count / service->shard_size;
	report = json_pack(
		"{s:s, s:s, s:I, s:I, s:i, s:o, s:s, s:f}", "name", service->name, "key",
		service->key_text, "backends", (json_int_t)service->backend_count, "addresses",
		(json_int_t)addresses, "shard_size", service->shard_size, "max_overlap",
		service->max_overlap < SHARD_SIZE_MAX ? json_integer(service->max_overlap)
						      : json_null(),
		"unlisted", unlisted_names[service->unlisted], "possible_shards", possible);
	json_object_set_new(report, "spares", json_integer((json_int_t)service->spare_count));
	json_object_set_new(report, "listed",
			    population_json(&listed, &fleet, addresses < service->backend_count));
	json_object_set_new(report, "rows",
			    population_json(&rows, &fleet, addresses < service->backend_count));
	json_object_set_new(report, "whole_shard_chance",
			    json_pack("{s:f, s:f}", "with_an_unlisted_tenant",
				      population_same_shard_chance(&rows, &rows),
				      "with_a_listed_tenant",
				      population_same_shard_chance(&rows, &listed)));
	json_object_set_new(report, "fixed_shards",
			    json_pack("{s:I, s:f}", "count", (json_int_t)fixed,
				      "whole_shard_chance", 1 / (double)fixed));
	json_object_set_new(report, "warnings", plan_warnings(plan, service, &fleet, report));
	fleet_free(&fleet);
	return report;
}
