// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
#include "plan/fleet.h"

#include <limits.h>
#include <string.h>

#include "base/memory.h"
#include "plan/score.h"
#include "plan/secret.h"

static int compare_for_fleet(const void *left, const void *right, void *backends)
{
	const struct backend_config *a = (struct backend_config *)backends + *(const __u16 *)left;
	const struct backend_config *b = (struct backend_config *)backends + *(const __u16 *)right;

	return strcmp(a->zone ?: "", b->zone ?: "") ?: COMPARE(a->weight, b->weight) ?: COMPARE(a, b);
}

static void divide_into_zones(struct fleet *fleet, const struct secret *secret,
			      const struct service_config *service)
{
	struct name_key key = secret_name_key(secret, "zone");
	const char *name = NULL;
	struct zone *zone = NULL;
	struct tier *tier = NULL;

	for (unsigned int i = 0; i < fleet->count; i++) {
		const struct backend_config *backend = &service->backends[fleet->backends[i]];

		if (!zone || strcmp(name, backend->zone ?: "") != 0) {
			name = backend->zone ?: "";
			zone = APPEND(fleet->zones, fleet->zone_count);
			*zone = (struct zone){ name_hash(&key, name), fleet->tier_count,
					       .first = i };
		}
		if (!zone->count++ || tier->weight != backend->weight) {
			tier = APPEND(fleet->tiers, fleet->tier_count);
			*tier = (struct tier){ .first = i, .weight = backend->weight };
			zone->tier_count++;
		}
		tier->count++;
		fleet->zone_of[i] = zone - fleet->zones;
	}
}

void fleet_init(struct fleet *fleet, const struct secret *secret,
		const struct service_config *service, const char *group)
{
	struct name_key key = secret_name_key(secret, "backend");

	*fleet = (struct fleet){ 0 };
	FOR_EACH(backend, service->backends, service->backend_count)
		if (backend->weight && (!group || !strcmp(group, backend->group)))
			*APPEND(fleet->backends, fleet->count) = backend - service->backends;
	if (fleet->count)
		qsort_r(fleet->backends, fleet->count, sizeof(*fleet->backends), compare_for_fleet,
			service->backends);
	fleet->zone_of = allocate(fleet->count, sizeof(*fleet->zone_of));
	fleet->salts = allocate(fleet->count, sizeof(*fleet->salts));
	fleet->multipliers = allocate(fleet->count, sizeof(*fleet->multipliers));
	fleet->scores = allocate(fleet->count, sizeof(*fleet->scores));
	for (size_t i = 0; i < fleet->count; i++) {
		__u64 hash = name_hash(&key, service->backends[fleet->backends[i]].name);

		fleet->salts[i] = hash >> 32;
		fleet->multipliers[i] = hash | 1;
	}
	divide_into_zones(fleet, secret, service);
}

void fleet_free(struct fleet *fleet)
{
	free(fleet->backends);
	free(fleet->zone_of);
	free(fleet->salts);
	free(fleet->multipliers);
	free(fleet->scores);
	free(fleet->zones);
	free(fleet->tiers);
}

static double weight_of(const struct tier *tiers, size_t count)
{
	double weight = 0;

	FOR_EACH(tier, tiers, count)
		weight += (double)tier->count * tier->weight;
	return weight;
}

double fleet_zone_load(const struct fleet *fleet, const struct zone *zone, size_t shard_size)
{
	double members = 0, left = (double)shard_size;

	for (unsigned int round = 0; round < zone->count && left > 0; round++) {
		double open = 0;

		FOR_EACH(other, fleet->zones, fleet->zone_count)
			open += other->count > round;
		members += left < open ? left / open : 1;
		left -= open;
	}
	return members / (double)shard_size * weight_of(fleet->tiers, fleet->tier_count) /
	       weight_of(fleet->tiers + zone->first_tier, zone->tier_count);
}

void fleet_start_row(struct fleet *fleet, __u64 tenant)
{
	FOR_EACH(member, fleet->row, fleet->row_size)
		fleet->zones[fleet->zone_of[*member]].drafted = 0;
	fleet->row_size = 0;
	fleet->tenant = tenant;
}

void fleet_push(struct fleet *fleet, int candidate)
{
	fleet->row[fleet->row_size++] = candidate;
	fleet->zones[fleet->zone_of[candidate]].drafted++;
}

static const struct zone *best_zone(const struct fleet *fleet)
{
	__u64 seed = hash_again(~fleet->tenant, fleet->row_size), best_rank = 0;
	const struct zone *best = NULL;

	FOR_EACH(zone, fleet->zones, fleet->zone_count) {
		__u64 rank = hash_again(seed ^ zone->hash, 0);

		if (zone->drafted == zone->count)
			continue;
		if (!best ||
		    (COMPARE(best->drafted, zone->drafted) ?: COMPARE(rank, best_rank)) > 0) {
			best = zone;
			best_rank = rank;
		}
	}
	return best;
}

static int best_across_tiers(const struct fleet *fleet, const struct zone *zone)
{
	__u64 best_cost = 0, best_weight = 0;
	int best = NO_CANDIDATE;

	FOR_EACH(tier, fleet->tiers + zone->first_tier, zone->tier_count) {
		size_t candidate = tier->first;
		__u64 score, cost;

		if (tier->count > 1)
			candidate += score_lowest(fleet->scores + tier->first, tier->count);
		score = fleet->scores[candidate];
		/* A cost is at least twice its score, which spares most tiers the logarithm. */
		if (score == SCORE_EXCLUDED || 2 * score * best_weight > best_cost * tier->weight)
			continue;
		if (zone->tier_count == 1)
			return (int)candidate;
		cost = score_cost(score);
		if (best == NO_CANDIDATE || cost * best_weight < best_cost * tier->weight) {
			best = (int)candidate;
			best_cost = cost;
			best_weight = tier->weight;
		}
	}
	return best;
}

int fleet_best(struct fleet *fleet)
{
	const struct zone *zone = best_zone(fleet);

	if (!zone)
		return NO_CANDIDATE;
	/* Seeding by the zone's round, not by the position, keeps the members when a zone is added.
	 */
	score_all(hash_again(fleet->tenant, zone->drafted) >> 32, fleet->salts + zone->first,
		  fleet->multipliers + zone->first, fleet->scores + zone->first, zone->count);
	FOR_EACH(member, fleet->row, fleet->row_size)
		fleet->scores[*member] = SCORE_EXCLUDED;
	return best_across_tiers(fleet, zone);
}

void fleet_fill_row(struct fleet *fleet, __u64 tenant, size_t size, __u16 *members)
{
	fleet_start_row(fleet, tenant);
	for (size_t position = 0; position < size; position++) {
		fleet_push(fleet, fleet_best(fleet));
		members[position] = fleet->backends[fleet->row[position]];
	}
}
