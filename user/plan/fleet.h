/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/*
 * A set of backends arranged for ranking, and the rule that fills one position of a row.
 *
 * Zones with the fewest members in the row come first, in an order that is the tenant's own. In a
 * zone, backends are ranked by weighted rendezvous hashing. Each position is ranked afresh, so a
 * change of fleet moves little more than it must, and a longer row starts with the shorter one.
 */
#pragma once

#include "plan/model.h"

enum {
	NO_CANDIDATE = -1
};

/* Backends of one zone and one weight, which can be compared by raw score. */
struct tier {
	unsigned int first, count, weight;
};

struct zone {
	unsigned int first_tier, tier_count;
	unsigned int first, count;
	unsigned int drafted, banned; /* of its backends, in the row being drafted */
};

/* A candidate is an index into the arrays here, which are in order of zone, weight and name. */
struct fleet {
	size_t count;
	__u16 *backends; /* index in the service */
	__u16 *zone_of;
	__u16 *weights, *inverse_weights;
	__u32 *salts, *multipliers;
	struct zone *zones;
	__u32 *zone_salts, *zone_multipliers;
	size_t zone_count;
	struct tier *tiers;
	size_t tier_count;

	/* The row being drafted. */
	__u64 tenant;
	__u16 row[SHARD_SIZE_MAX];
	size_t row_size;
	__u16 *banned;
	size_t banned_count;
	/* For each position, so that a search can come back to it without scoring again. */
	const struct zone *scored_zone[SHARD_SIZE_MAX + 1];
	__u32 *scores;
	__u32 *ranks; /* scratch, with room for every backend or zone */
};

/* Takes the service's backends that have a weight: all of them, or those of one group. */
void fleet_init(struct fleet *fleet, const struct secret *secret,
		const struct service_config *service, const char *group);
void fleet_free(struct fleet *fleet);

/* The load on the zone's backends as a multiple of their share by weight. */
double fleet_zone_load(const struct fleet *fleet, const struct zone *zone, size_t shard_size);

/* How many different shards of that size have the right spread over zones. */
double fleet_shard_count(const struct fleet *fleet, size_t size);
double binomial(double n, unsigned int k);

void fleet_start_row(struct fleet *fleet, __u64 tenant);

/* The best candidate for the next position, or NO_CANDIDATE. */
int fleet_best(struct fleet *fleet);
void fleet_push(struct fleet *fleet, int candidate);
void fleet_pop(struct fleet *fleet);

/* Keeps a candidate out of this position and all later ones, until the bans are cut back. */
void fleet_ban(struct fleet *fleet, int candidate);
void fleet_cut_bans(struct fleet *fleet, size_t count);

/* Whether the bans leave enough backends, in the right zones, for a row of that size. */
bool fleet_can_fill(const struct fleet *fleet, size_t size);

/* Drafts the tenant's first choice of row, and writes it as indexes in the service. */
void fleet_fill_row(struct fleet *fleet, __u64 tenant, size_t size, __u16 *members);
