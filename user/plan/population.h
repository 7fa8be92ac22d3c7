/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* A plan's shards as two populations to measure: the listed tenants, and the rows of the rest. */
#pragma once

#include "plan/plan.h"

struct population {
	const struct service_config *service;
	const struct service_plan *plan;
	size_t count;
	bool listed;
};

struct members {
	const __u16 *backends; /* indexes in the service, in row order, with no padding */
	size_t count;
};

struct population listed_population(const struct plan *plan, const struct service_config *service);

/* Empty where unlisted keys are dropped. */
struct population unlisted_population(const struct plan *plan,
				      const struct service_config *service);

struct members population_shard(const struct population *population, size_t index);

/*
 * Each backend's share of the flows, if every tenant sends the same. Backends marked in `failed`,
 * which may be NULL, leave theirs to the rest of each shard. The caller frees it.
 */
double *population_load(const struct population *population, const bool *failed);
size_t members_failed(struct members members, const bool *failed);

/* The chance that a tenant of `a` and one of `b`, picked at random, have the same backends. */
double population_same_shard_chance(const struct population *a, const struct population *b);
