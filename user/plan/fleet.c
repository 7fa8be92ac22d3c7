// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
#include "plan/fleet.h"

#include <string.h>
#include <sys/param.h>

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
	fleet->scores = allocate(fleet->count, SHARD_SIZE_MAX * sizeof(*fleet->scores));
	fleet->banned = allocate(fleet->count, sizeof(*fleet->banned));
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
	free(fleet->banned);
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

/* Each zone gives `rounds` members, or all it has. Then `extra` of the `larger` zones give one
 * more. */
struct spread {
	unsigned int rounds, extra, larger;
};

static struct spread spread_of(const struct fleet *fleet, size_t size)
{
	for (struct spread spread = { .extra = size };; spread.rounds++) {
		spread.larger = 0;
		FOR_EACH(zone, fleet->zones, fleet->zone_count)
			spread.larger += zone->count > spread.rounds;
		if (!spread.larger || spread.extra < spread.larger)
			return spread;
		spread.extra -= spread.larger;
	}
}

double binomial(double n, unsigned int k)
{
	double ways = n >= k;

	for (unsigned int i = 0; i < k; i++)
		ways = ways * (n - i) / (i + 1);
	return ways;
}

double fleet_shard_count(const struct fleet *fleet, size_t size)
{
	struct spread spread = spread_of(fleet, size);
	double ways[SHARD_SIZE_MAX + 1] = { 1 }; /* by how many zones so far give one more */

	FOR_EACH(zone, fleet->zones, fleet->zone_count) {
		double plain = binomial(zone->count, MIN(zone->count, spread.rounds));

		for (int extra = (int)spread.extra; extra >= 0; extra--)
			ways[extra] =
				ways[extra] * plain +
				(extra ? ways[extra - 1] * binomial(zone->count, spread.rounds + 1)
				       : 0);
	}
	return ways[spread.extra];
}

bool fleet_can_fill(const struct fleet *fleet, size_t size)
{
	struct spread spread = spread_of(fleet, size);
	unsigned int larger = 0;

	FOR_EACH(zone, fleet->zones, fleet->zone_count) {
		if (zone->count - zone->banned < MIN(zone->count, spread.rounds))
			return false;
		larger += zone->count - zone->banned > spread.rounds;
	}
	return larger >= spread.extra;
}

double fleet_zone_load(const struct fleet *fleet, const struct zone *zone, size_t shard_size)
{
	struct spread spread = spread_of(fleet, shard_size);
	double members = zone->count > spread.rounds
				 ? spread.rounds + (double)spread.extra / spread.larger
				 : zone->count;

	return members / (double)shard_size * weight_of(fleet->tiers, fleet->tier_count) /
	       weight_of(fleet->tiers + zone->first_tier, zone->tier_count);
}

static __u32 *next_scores(const struct fleet *fleet)
{
	return fleet->scores + fleet->row_size * fleet->count;
}

void fleet_start_row(struct fleet *fleet, __u64 tenant)
{
	while (fleet->row_size)
		fleet_pop(fleet);
	fleet_cut_bans(fleet, 0);
	fleet->scored_zone[0] = NULL;
	fleet->tenant = tenant;
}

void fleet_push(struct fleet *fleet, int candidate)
{
	fleet->row[fleet->row_size++] = candidate;
	fleet->zones[fleet->zone_of[candidate]].drafted++;
	fleet->scored_zone[fleet->row_size] = NULL;
}

void fleet_pop(struct fleet *fleet)
{
	fleet->zones[fleet->zone_of[fleet->row[--fleet->row_size]]].drafted--;
}

void fleet_ban(struct fleet *fleet, int candidate)
{
	fleet->banned[fleet->banned_count++] = candidate;
	fleet->zones[fleet->zone_of[candidate]].banned++;
	next_scores(fleet)[candidate] = SCORE_EXCLUDED;
}

void fleet_cut_bans(struct fleet *fleet, size_t count)
{
	while (fleet->banned_count > count)
		fleet->zones[fleet->zone_of[fleet->banned[--fleet->banned_count]]].banned--;
}

static const struct zone *best_zone(const struct fleet *fleet)
{
	__u64 seed = hash_again(~fleet->tenant, fleet->row_size), best_rank = 0;
	unsigned int round = SHARD_SIZE_MAX;
	const struct zone *best = NULL;

	FOR_EACH(zone, fleet->zones, fleet->zone_count)
		if (zone->drafted < zone->count)
			round = MIN(round, zone->drafted);
	FOR_EACH(zone, fleet->zones, fleet->zone_count) {
		__u64 rank = hash_again(seed ^ zone->hash, 0);

		if (zone->drafted == round && round + zone->banned < zone->count &&
		    rank >= best_rank) {
			best = zone;
			best_rank = rank;
		}
	}
	return best;
}

static void score_zone(struct fleet *fleet, const struct zone *zone)
{
	__u32 *scores = next_scores(fleet);

	/* Seeding by the zone's round, not by the position, keeps the members when a zone is added.
	 */
	score_all(hash_again(fleet->tenant, zone->drafted) >> 32, fleet->salts + zone->first,
		  fleet->multipliers + zone->first, scores + zone->first, zone->count);
	FOR_EACH(member, fleet->row, fleet->row_size)
		scores[*member] = SCORE_EXCLUDED;
	FOR_EACH(banned, fleet->banned, fleet->banned_count)
		scores[*banned] = SCORE_EXCLUDED;
	fleet->scored_zone[fleet->row_size] = zone;
}

static int best_across_tiers(const struct fleet *fleet, const struct zone *zone)
{
	const __u32 *scores = next_scores(fleet);
	__u64 best_cost = 0, best_weight = 0;
	int best = NO_CANDIDATE;

	FOR_EACH(tier, fleet->tiers + zone->first_tier, zone->tier_count) {
		size_t candidate = tier->first;
		__u64 score, cost;

		if (tier->count > 1)
			candidate += score_lowest(scores + tier->first, tier->count);
		score = scores[candidate];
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
	if (fleet->scored_zone[fleet->row_size] != zone)
		score_zone(fleet, zone);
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
