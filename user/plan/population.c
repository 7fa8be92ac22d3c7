// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
#include "plan/population.h"

#include "base/memory.h"

struct population listed_population(const struct plan *plan, const struct service_config *service)
{
	return (struct population){ service, plan_of(plan, service), service->tenant_count, true };
}

struct population unlisted_population(const struct plan *plan, const struct service_config *service)
{
	const size_t rows[] = {
		[UNLISTED_HASH] = service->row_count, [UNLISTED_SHARED] = 1, [UNLISTED_DROP] = 0
	};

	return (struct population){ service, plan_of(plan, service), rows[service->unlisted],
				    false };
}

struct members population_shard(const struct population *population, size_t index)
{
	const struct service_config *service = population->service;
	const struct service_plan *plan = population->plan;
	struct members members = { plan->members + index * service->shard_size,
				   service->shard_size };

	if (population->listed)
		members = (struct members){ plan->members + plan->starts[index],
					    service->tenants[index].shard_size };
	while (members.backends[members.count - 1] == service->backend_count)
		members.count--;
	return members;
}

size_t members_failed(struct members members, const bool *failed)
{
	size_t count = 0;

	if (failed)
		FOR_EACH(backend, members.backends, members.count)
			count += failed[*backend];
	return count;
}

double *population_load(const struct population *population, const bool *failed)
{
	double *load = allocate(population->service->backend_count, sizeof(*load));

	for (size_t i = 0; i < population->count; i++) {
		struct members members = population_shard(population, i);
		size_t left = members.count - members_failed(members, failed);

		FOR_EACH(backend, members.backends, members.count)
			if (!failed || !failed[*backend])
				load[*backend] += 1 / (double)(left * population->count);
	}
	return load;
}

static int compare_sums(const void *a, const void *b)
{
	return COMPARE(*(const __u64 *)a, *(const __u64 *)b);
}

/* One number for each shard, whatever the order of its members. */
static __u64 *sorted_sums(const struct population *population)
{
	__u64 *sums = allocate(population->count, sizeof(*sums));

	for (size_t i = 0; i < population->count; i++) {
		struct members members = population_shard(population, i);

		FOR_EACH(backend, members.backends, members.count)
			sums[i] += hash_mix(hash_again(1, *backend), 0);
	}
	sort_array(sums, population->count, sizeof(*sums), compare_sums);
	return sums;
}

double population_same_shard_chance(const struct population *a, const struct population *b)
{
	__u64 *ours = sorted_sums(a), *theirs = sorted_sums(b);
	size_t first = 0, end = 0;
	double pairs = 0;

	FOR_EACH(sum, ours, a->count) {
		while (first < b->count && theirs[first] < *sum)
			first++;
		while (end < b->count && theirs[end] <= *sum)
			end++;
		pairs += (double)(end - first);
	}
	free(ours);
	free(theirs);
	return pairs > 0 ? pairs / (double)a->count / (double)b->count : 0;
}
