/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
#include "plan/growth.h"

#include <string.h>

#include "base/memory.h"
#include "plan/fleet.h"
#include "plan/secret.h"

enum standing_for_growth {
	FREE,
	TAKEN, /* by another tenant */
	BARRED,
	MEMBER
};

static void note_shard(__u8 *standings, const __u16 *members, size_t size, size_t overlap_max)
{
	size_t shared = 0;

	FOR_EACH(member, members, size)
		shared += standings[*member] == MEMBER;
	FOR_EACH(member, members, size)
		if (standings[*member] < BARRED)
			standings[*member] = shared >= overlap_max ? BARRED : TAKEN;
}

static __u8 *survey(const struct growth *growth, const struct grown_shard *shard)
{
	const struct service_config *service = growth->service;
	const struct service_plan *plan = plan_of(growth->plan, service);
	size_t overlap_max = shard->tenant ? service->max_overlap : SHARD_SIZE_MAX;
	__u8 *standings = allocate(service->backend_count, sizeof(*standings));

	FOR_EACH(member, shard->members, shard->size)
		standings[*member] = MEMBER;
	for (size_t i = 0; i < service->tenant_count; i++)
		if (&service->tenants[i] != shard->tenant)
			note_shard(standings, plan->members + plan->starts[i],
				   service->tenants[i].shard_size, overlap_max);
	FOR_EACH(other, growth->others, growth->other_count)
		if (!other->tenant || other->tenant != shard->tenant)
			note_shard(standings, other->members, other->size,
				   other->tenant ? overlap_max : SHARD_SIZE_MAX);
	return standings;
}

/* How many members are in its zone, or -1 if it cannot join them. */
static int zone_mates(const struct service_config *service, const __u16 *members, size_t size,
		      size_t backend)
{
	const char *zone = service->backends[backend].zone;
	int count = 0;

	FOR_EACH(member, members, size) {
		if (*member == backend)
			return -1;
		count += zone && !strcmp(zone, service->backends[*member].zone);
	}
	return service->backends[backend].weight ? count : -1;
}

bool growth_fits(const struct service_config *service, const __u16 *members, size_t size,
		 __u16 backend)
{
	int mates = zone_mates(service, members, size, backend);

	for (size_t other = 0; mates > 0 && other < service->backend_count; other++) {
		int others = zone_mates(service, members, size, other);

		if (others >= 0 && others < mates)
			return false;
	}
	return mates >= 0 && size < service->hot.max_shard_size;
}

bool growth_admits(const struct growth *growth, const struct grown_shard *shard, __u16 backend)
{
	__u8 *standings = survey(growth, shard);
	bool admits = standings[backend] < BARRED && growth->service->backends[backend].weight;

	free(standings);
	return admits;
}

/* It starts the row afresh, since the fleet keeps the scores of those that it has banned. */
static int best_up_to(struct fleet *fleet, __u64 tenant, const __u8 *standings,
		      enum standing_for_growth worst)
{
	int candidate;

	fleet_start_row(fleet, tenant);
	for (size_t i = 0; i < fleet->count; i++)
		if (standings[fleet->backends[i]] == MEMBER)
			fleet_push(fleet, (int)i);
	while ((candidate = fleet_best(fleet)) != NO_CANDIDATE &&
	       standings[fleet->backends[candidate]] > worst)
		fleet_ban(fleet, candidate);
	return candidate == NO_CANDIDATE ? -1 : fleet->backends[candidate];
}

int growth_next(const struct growth *growth, const struct grown_shard *shard,
		const char *tenant_name)
{
	struct name_key key = secret_name_key(&growth->plan->config->secret, "hot tenant");
	__u8 *standings = survey(growth, shard);
	struct fleet fleet;
	int backend = -1;

	fleet_init(&fleet, &growth->plan->config->secret, growth->service, NULL);
	for (size_t i = 0; growth->is_out && i < growth->service->backend_count; i++)
		if (growth->is_out[i] && standings[i] != MEMBER)
			standings[i] = BARRED;
	for (int worst = FREE; backend < 0 && worst <= TAKEN; worst++)
		backend = best_up_to(&fleet, name_hash(&key, tenant_name), standings, worst);
	fleet_free(&fleet);
	free(standings);
	return backend;
}
