// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
#include "report/blast.h"

#include <math.h>

#include "base/memory.h"
#include "plan/fleet.h"
#include "plan/population.h"

enum {
	SIZES_TABULATED = 16
};

static double total(const double *shares, size_t count)
{
	double sum = 0;

	FOR_EACH(share, shares, count)
		sum += *share;
	return sum;
}

/* Tenants that lose everything move to the rows that have a survivor. */
static void add_rehashed(const struct population *population, const bool *failed, double *load)
{
	const struct service_config *service = population->service;
	double *rows = population_load(
		&(struct population){ service, population->plan, service->row_count }, failed);
	double stranded = 1 - total(load, service->backend_count);
	double open = total(rows, service->backend_count);

	for (size_t i = 0; open > 0 && i < service->backend_count; i++)
		load[i] += stranded * rows[i] / open;
	free(rows);
}

/* The survivor that carries most afterwards, and how much more that is than it did. */
static json_t *busiest_survivor(const struct population *population, const bool *failed)
{
	const struct service_config *service = population->service;
	double *before = population_load(population, NULL),
	       *after = population_load(population, failed);
	double most = 0, worst_rise = 0;
	json_t *report = NULL;
	size_t busiest = 0;

	if (service->when_shard_down == SHARD_DOWN_REHASH)
		add_rehashed(population, failed, after);
	for (size_t i = 0; i < service->backend_count; i++) {
		if (failed[i] || before[i] <= 0)
			continue;
		worst_rise = fmax(worst_rise, after[i] / before[i] - 1);
		if (after[i] / service->backends[i].weight > most) {
			most = after[i] / service->backends[i].weight;
			busiest = i;
		}
	}
	if (most > 0)
		report = json_pack("{s:s, s:f, s:f, s:f}", "name", service->backends[busiest].name,
				   "share", after[busiest], "extra_load",
				   after[busiest] / before[busiest] - 1, "largest_extra_load",
				   worst_rise);
	free(before);
	free(after);
	return report ?: json_null();
}

static json_t *population_blast(const struct population *population, const bool *failed,
				const struct tenant_config *culprit)
{
	json_t *names[2], *report;
	double hurt[2] = { 0 },
	       others = (double)(population->count - !!culprit ?: 1); /* by whether it lost all */

	if (!population->count)
		return json_null();
	FOR_EACH(list, names, 2)
		*list = population->listed ? json_array() : NULL;
	for (size_t i = 0; i < population->count; i++) {
		const struct tenant_config *tenant =
			population->listed ? &population->service->tenants[i] : NULL;
		struct members members = population_shard(population, i);
		size_t lost = members_failed(members, failed);

		if (!lost || (tenant && tenant == culprit))
			continue;
		hurt[lost == members.count]++;
		if (tenant)
			json_array_append_new(names[lost == members.count],
					      json_string(tenant->name));
	}
	report = json_pack("{s:f, s:f, s:o*, s:o*}", "share_losing_all", hurt[1] / others,
			   "share_losing_part", hurt[0] / others, "losing_all", names[1],
			   "losing_part", names[0]);
	json_object_set_new(report, "busiest_survivor", busiest_survivor(population, failed));
	return report;
}

json_t *blast_report(const struct plan *plan, const struct service_config *service,
		     const bool *failed, const struct tenant_config *culprit)
{
	struct population listed = listed_population(plan, service),
			  rows = unlisted_population(plan, service);
	json_t *names = json_array();

	for (size_t i = 0; i < service->backend_count; i++)
		if (failed[i])
			json_array_append_new(names, json_string(service->backends[i].name));
	return json_pack("{s:s, s:s, s:o, s:o, s:o}", "service", service->name, "when_shard_down",
			 when_shard_down_names[service->when_shard_down], "failed", names, "listed",
			 population_blast(&listed, failed, culprit), "unlisted",
			 population_blast(&rows, failed, NULL));
}

json_t *sizing_report(size_t backends, size_t tenants)
{
	double n = (double)backends;
	json_t *sizes = json_array();

	for (unsigned int k = 1; k <= backends && k <= SIZES_TABULATED; k++) {
		double shards = binomial(n, k), all = 1 / shards;
		size_t fixed = backends / k;

		json_array_append_new(
			sizes,
			json_pack("{s:i, s:f, s:f, s:f, s:f, s:f, s:o, s:o}", "shard_size", k,
				  "possible_shards", shards, "share_losing_all", all,
				  "tenants_losing_all", all * (double)(tenants - 1),
				  "share_losing_part", (shards - binomial(n - k, k) - 1) / shards,
				  "fixed_share_losing_all", 1 / (double)fixed, "fleet_headroom",
				  k < backends ? json_real(k / (n - k)) : json_null(),
				  "tenant_headroom",
				  k > 1 ? json_real(1.0 / (k - 1)) : json_null()));
	}
	return json_pack("{s:I, s:I, s:o}", "backends", (json_int_t)backends, "tenants",
			 (json_int_t)tenants, "sizes", sizes);
}
