// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
/*
 * Two indexes give the same answers. One is a hash set of every max_overlap + 1 backends that some
 * tenant holds, keyed by the sum of their hashes; a collision can only refuse a shard, never admit
 * one. Where a shard has too many such subsets, each backend lists its tenants instead.
 */
#include "plan/overlap_guard.h"

#include "base/memory.h"
#include "plan/fleet.h"
#include "plan/secret.h"

#define SUBSETS_MAX 50e6	 /* about 600 MB */
#define LIST_STEPS_MAX 20e9	 /* about a minute */
#define LIST_STEPS_PER_SUBSET 20 /* a subset costs a cache miss */

struct holders {
	__u32 *tenants;
	size_t count;
};

struct overlap_guard {
	size_t limit, backend_count;
	__u64 *hashes; /* by backend */
	__u64 *sums;   /* open addressing; 0 is empty */
	size_t sum_places;

	struct holders *holders; /* by backend, or NULL where subsets are used */
	__u8 *shared;		 /* by tenant: how many of `counted` it holds */
	size_t tenant_count;
	__u16 counted[SHARD_SIZE_MAX];
	size_t counted_count;
};

static __u64 *find_sum(const struct overlap_guard *guard, __u64 sum)
{
	size_t place = hash_below(sum, guard->sum_places);

	while (guard->sums[place] && guard->sums[place] != sum)
		place = place + 1 < guard->sum_places ? place + 1 : 0;
	return &guard->sums[place];
}

/* Goes through the ways to add `wanted` of the members to the sum. Says whether any is held. */
static bool visit_subsets(struct overlap_guard *guard, const __u16 *members, size_t count,
			  size_t wanted, __u64 sum, bool adding)
{
	if (!wanted && adding)
		*find_sum(guard, sum | 1) = sum | 1;
	if (!wanted)
		return !adding && *find_sum(guard, sum | 1);
	for (size_t i = 0; i + wanted <= count; i++)
		if (visit_subsets(guard, members + i + 1, count - i - 1, wanted - 1,
				  sum + guard->hashes[members[i]], adding))
			return true;
	return false;
}

static void count_holders(struct overlap_guard *guard, __u16 backend, int change)
{
	FOR_EACH(tenant, guard->holders[backend].tenants, guard->holders[backend].count)
		guard->shared[*tenant] += change;
}

/* Brings `shared` in line with these members, redoing only what differs from the last call. */
static void count_members(struct overlap_guard *guard, const __u16 *members, size_t count)
{
	size_t same = 0;

	while (same < count && same < guard->counted_count && guard->counted[same] == members[same])
		same++;
	while (guard->counted_count > same)
		count_holders(guard, guard->counted[--guard->counted_count], -1);
	for (; guard->counted_count < count; same++)
		count_holders(guard, guard->counted[guard->counted_count++] = members[same], 1);
}

bool guard_admits(struct overlap_guard *guard, const __u16 *members, size_t count, size_t size)
{
	__u16 last = members[count - 1];

	if (size <= guard->limit)
		return count < size || !visit_subsets(guard, members, size, size, 0, false);
	if (count <= guard->limit)
		return true;
	if (!guard->holders)
		return !visit_subsets(guard, members, count - 1, guard->limit, guard->hashes[last],
				      false);
	count_members(guard, members, count - 1);
	FOR_EACH(tenant, guard->holders[last].tenants, guard->holders[last].count)
		if (guard->shared[*tenant] == guard->limit)
			return false;
	return true;
}

void guard_add(struct overlap_guard *guard, const __u16 *members, size_t size)
{
	if (size <= guard->limit || !guard->holders) {
		visit_subsets(guard, members, size, size <= guard->limit ? size : guard->limit + 1,
			      0, true);
		return;
	}
	count_members(guard, members, 0);
	FOR_EACH(member, members, size)
		*APPEND(guard->holders[*member].tenants, guard->holders[*member].count) =
			guard->tenant_count;
	guard->tenant_count++;
}

int guard_new(const struct secret *secret, const struct service_config *service,
	      struct overlap_guard **result, struct error *error)
{
	struct overlap_guard *guard = *result = allocate(1, sizeof(*guard));
	struct name_key key = secret_name_key(secret, "overlap");
	double subsets = 0, members = 0, list_steps;

	guard->limit = service->max_overlap;
	guard->backend_count = service->backend_count;
	FOR_EACH(tenant, service->tenants, service->tenant_count) {
		subsets += binomial(tenant->shard_size, guard->limit + 1);
		members += tenant->shard_size > guard->limit ? tenant->shard_size : 0;
	}
	list_steps = members * members / (double)service->backend_count;
	if (subsets > SUBSETS_MAX && list_steps > LIST_STEPS_MAX)
		return fail(
			error, -E2BIG,
			"max_overlap %zu over these tenants means tracking %.3g sets of backends, and the limit is %.0f; "
			"use smaller shards or fewer tenants",
			guard->limit, subsets, SUBSETS_MAX);
	if (subsets > SUBSETS_MAX || subsets * LIST_STEPS_PER_SUBSET > list_steps) {
		guard->holders = allocate(service->backend_count, sizeof(*guard->holders));
		guard->shared = allocate(service->tenant_count, sizeof(*guard->shared));
		subsets = 0;
	}
	guard->sum_places = ((size_t)subsets + service->tenant_count) * 3 / 2 + 1;
	guard->sums = allocate(guard->sum_places, sizeof(*guard->sums));
	guard->hashes = allocate(service->backend_count, sizeof(*guard->hashes));
	for (size_t i = 0; i < service->backend_count; i++)
		guard->hashes[i] = name_hash(&key, service->backends[i].name);
	return 0;
}

void guard_free(struct overlap_guard *guard)
{
	if (!guard)
		return;
	if (guard->holders)
		FOR_EACH(holders, guard->holders, guard->backend_count)
			free(holders->tenants);
	free(guard->holders);
	free(guard->shared);
	free(guard->hashes);
	free(guard->sums);
	free(guard);
}
