// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
#include "report/warnings.h"

#include <math.h>

#include "base/json.h"
#include "base/memory.h"
#include "plan/overlaps.h"

#define UNEVEN_LOAD 1.2
#define UNEVEN_ZONE_LOAD 1.1
#define CROWDED_SHARE 0.1
#define ROWS_PER_BACKEND_MIN 2000
#define FLATTENED_LOAD 0.9

#define warn(warnings, ...) json_array_append_new(warnings, json_sprintf(__VA_ARGS__))

static void warn_of_zones(json_t *warnings, const struct service_config *service,
			  const struct fleet *fleet)
{
	FOR_EACH(zone, fleet->zones, service_has_groups(service) ? 0 : fleet->zone_count) {
		double load = fleet_zone_load(fleet, zone, service->shard_size);

		if (load > UNEVEN_ZONE_LOAD)
			warn(warnings,
			     "zones get equal load whatever their size, so the backends of zone \"%s\" carry %.2f times their share",
			     service->backends[fleet->backends[zone->first]].zone, load);
	}
}

/* Up to max_overlap, each size has its own room: the shards of that size. Returns the fullest. */
static double warn_of_repeats(json_t *warnings, const struct service_config *service,
			      const struct fleet *fleet, const size_t *with_size)
{
	double fullest = 0;

	for (size_t size = 1; size <= service->max_overlap; size++) {
		double possible = with_size[size] ? fleet_shard_count(fleet, size) : 1;

		if ((double)with_size[size] > possible)
			warn(warnings,
			     "there are %zu listed tenants and only %.0f different shards of %zu, so some share a whole one",
			     with_size[size], possible, size);
		else
			fullest = fmax(fullest, (double)with_size[size] / possible);
	}
	return fullest;
}

static void warn_of_crowding(json_t *warnings, const struct service_config *service,
			     const struct fleet *fleet)
{
	size_t with_size[SHARD_SIZE_MAX + 1] = { 0 };
	unsigned int subset = service->max_overlap + 1;
	double guaranteed = 0, used;

	FOR_EACH(tenant, service->tenants, service->tenant_count)
		with_size[tenant->shard_size]++;
	for (unsigned int size = subset; size <= SHARD_SIZE_MAX && size <= fleet->count; size++)
		guaranteed += (double)with_size[size] * binomial(size, subset) /
			      binomial((double)fleet->count, subset);
	used = fmax(guaranteed, warn_of_repeats(warnings, service, fleet, with_size));
	if (used > CROWDED_SHARE)
		warn(warnings,
		     "listed tenants take %.0f%% of the room; above 10%%, one change moves many of them%s",
		     100 * used,
		     guaranteed > CROWDED_SHARE ? ", and removing a backend can leave no plan"
						: "");
}

static void warn_of_weights(json_t *warnings, const struct service_config *service,
			    const struct fleet *fleet, const json_t *population)
{
	const struct backend_config *heaviest = service->backends;
	double load;

	FOR_EACH(backend, service->backends, service->backend_count)
		if (backend->weight > heaviest->weight)
			heaviest = backend;
	load = real_at(json_array_get(json_object_get(population, "backends"),
				      heaviest - service->backends),
		       "load");
	if (fleet->tier_count > fleet->zone_count && load > 0 && load < FLATTENED_LOAD)
		warn(warnings,
		     "a backend is in a shard only once, which flattens weights: \"%s\" gets %.2f times its share",
		     heaviest->name, load);
}

static size_t count_doubled(const struct population *population, const __u16 *address_of)
{
	size_t count = 0;

	for (size_t i = 0; i < population->count; i++) {
		struct members members = population_shard(population, i);
		bool doubled = false;

		FOR_EACH(member, members.backends, members.count)
			FOR_EACH(earlier, members.backends, (size_t)(member - members.backends))
				doubled |= address_of[*member] == address_of[*earlier];
		count += doubled;
	}
	return count;
}

static void warn_of_shared_addresses(json_t *warnings, const struct plan *plan,
				     const struct service_config *service)
{
	struct population listed = listed_population(plan, service),
			  rows = unlisted_population(plan, service);
	__u16 *address_of = backends_by_address(service, &(size_t){ 0 });
	size_t tenants = count_doubled(&listed, address_of),
	       unlisted = count_doubled(&rows, address_of);

	if (tenants || unlisted)
		warn(warnings,
		     "%zu listed tenants and %zu rows have two backends at one address; give each address a zone of its own to prevent that",
		     tenants, unlisted);
	free(address_of);
}

json_t *plan_warnings(const struct plan *plan, const struct service_config *service,
		      const struct fleet *fleet, const json_t *report)
{
	const json_t *listed = json_object_get(report, "listed"),
		     *rows = json_object_get(report, "rows");
	const json_t *busiest = json_object_get(listed, "busiest");
	size_t rows_each = (size_t)service->row_count * service->shard_size / fleet->count;
	json_t *warnings = json_array();

	warn_of_zones(warnings, service, fleet);
	if (integer_at(report, "addresses") < integer_at(report, "backends"))
		warn_of_shared_addresses(warnings, plan, service);
	if (service->tenant_count && !service_has_groups(service))
		warn_of_crowding(warnings, service, fleet);
	if (service->unlisted == UNLISTED_HASH && rows_each < ROWS_PER_BACKEND_MIN)
		warn(warnings,
		     "a backend is in only about %zu rows, so unlisted load is uneven: up to %.2f times a share; more rows even it out",
		     rows_each, real_at(json_object_get(rows, "busiest"), "load"));
	if (real_at(busiest, "load") > UNEVEN_LOAD)
		warn(warnings,
		     "listed tenants spread unevenly, as few tenants do: \"%s\" carries %.2f times its share",
		     text_at(busiest, "name"), real_at(busiest, "load"));
	warn_of_weights(warnings, service, fleet,
			service->unlisted == UNLISTED_HASH ? rows : listed);
	if (service->max_overlap < service->shard_size && service->unlisted != UNLISTED_DROP)
		warn(warnings,
		     "max_overlap holds among listed tenants only; an unlisted one can share more, and `unlisted: drop` prevents that");
	if (integer_at(json_object_get(listed, "address_overlap"), "largest") >
	    service->max_overlap)
		warn(warnings,
		     "max_overlap counts names; some tenants share more real addresses than that");
	return warnings;
}
