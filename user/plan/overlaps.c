// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
/*
 * A million shards make 5e11 pairs, too many to visit. But it is cheap to find every set of j
 * backends that two or more shards hold. That counts each pair C(overlap, j) times, and binomial
 * inversion turns those totals into the histogram. Where shards share very many sets, each shard
 * is instead compared with those that it meets.
 */
#include "plan/overlaps.h"

#include <string.h>

#include "base/memory.h"

#define SET_STEPS_MAX 40000000
#define MEETINGS_MAX 1e9

/* A holding is a backend, and where it is in `labels`, in one number that sorts by backend. */
#define HOLDING(label, place) ((__u64)(label) << 32 | (place))

enum {
	END_OF_SHARD = 0xffff
};

struct census {
	__u16 *labels; /* each shard's backends, ascending and distinct, then END_OF_SHARD */
	size_t label_count, shard_count, steps;
	__u64 sharing[SHARD_SIZE_MAX + 1]; /* by j: the sum over pairs of C(overlap, j) */
};

static int compare_addresses(const void *left, const void *right, void *backends)
{
	const struct backend_config *a = (struct backend_config *)backends + *(const __u16 *)left;
	const struct backend_config *b = (struct backend_config *)backends + *(const __u16 *)right;

	return address_compare(&a->address, &b->address) ?: COMPARE(a, b);
}

__u16 *backends_by_address(const struct service_config *service, size_t *address_count)
{
	__u16 *order = allocate(service->backend_count, sizeof(*order));
	__u16 *first = allocate(service->backend_count, sizeof(*first));

	for (size_t i = 0; i < service->backend_count; i++)
		order[i] = i;
	qsort_r(order, service->backend_count, sizeof(*order), compare_addresses,
		service->backends);
	*address_count = 0;
	for (size_t i = 0; i < service->backend_count; i++) {
		bool repeats = i && address_equal(&service->backends[order[i]].address,
						  &service->backends[order[i - 1]].address);

		first[order[i]] = repeats ? first[order[i - 1]] : order[i];
		*address_count += !repeats;
	}
	free(order);
	return first;
}

static void add_shard(struct census *census, struct members members, const __u16 *label_of)
{
	__u16 *labels = census->labels + census->label_count;
	size_t count = 0;

	FOR_EACH(backend, members.backends, members.count) {
		__u16 label = label_of ? label_of[*backend] : *backend;
		size_t at = 0;

		while (at < count && labels[at] < label)
			at++;
		if (at < count && labels[at] == label)
			continue;
		memmove(labels + at + 1, labels + at, (count++ - at) * sizeof(*labels));
		labels[at] = label;
	}
	labels[count] = END_OF_SHARD;
	census->label_count += count + 1;
}

static int compare_holdings(const void *a, const void *b)
{
	return COMPARE(*(const __u64 *)a, *(const __u64 *)b);
}

static size_t run_length(const __u64 *holdings, size_t count)
{
	size_t length = 1;

	while (length < count && holdings[length] >> 32 == *holdings >> 32)
		length++;
	return length;
}

/* Each run of the sorted holdings is a set of `size` backends, and the shards that hold it. */
static void count_sets(struct census *census, const __u64 *holdings, size_t count, size_t size)
{
	for (size_t holders; count && census->steps < SET_STEPS_MAX;
	     holdings += holders, count -= holders) {
		size_t larger_count = 0;
		__u64 *larger = NULL;

		holders = run_length(holdings, count);
		if (holders == 1)
			continue;
		census->sharing[size] += holders * (holders - 1) / 2;
		FOR_EACH(holding, holdings, holders)
			for (__u32 place = (__u32)*holding + 1;
			     census->labels[place] != END_OF_SHARD; place++)
				*APPEND(larger, larger_count) =
					HOLDING(census->labels[place], place);
		census->steps += larger_count;
		sort_array(larger, larger_count, sizeof(*larger), compare_holdings);
		count_sets(census, larger, larger_count, size + 1);
		free(larger);
	}
}

/* Exact, since the arithmetic is modulo 2^64 and every answer fits. */
static void invert(const struct census *census, struct overlaps *overlaps)
{
	memcpy(overlaps->pairs, census->sharing, sizeof(overlaps->pairs));
	for (size_t pass = 0; pass < SHARD_SIZE_MAX; pass++)
		for (size_t j = SHARD_SIZE_MAX; j > pass; j--)
			overlaps->pairs[j - 1] -= overlaps->pairs[j];
}

/* The holders of each backend, as shard numbers, from the sorted holdings. */
struct holders {
	__u32 *shards;
	size_t starts[BACKENDS_MAX + 1];
};

static void meet(const struct census *census, const struct holders *holders, size_t shard,
		 size_t place, __u8 *shared, __u64 *met)
{
	for (; census->labels[place] != END_OF_SHARD; place++)
		for (size_t i = holders->starts[census->labels[place]];
		     i < holders->starts[census->labels[place] + 1]; i++)
			shared[holders->shards[i]]++;
	shared[shard] = 0;
	FOR_EACH(count, shared, census->shard_count)
		met[*count]++;
	met[0]--;
	memset(shared, 0, census->shard_count);
}

static void compare_pairs(const struct census *census, const __u64 *holdings, size_t count,
			  struct overlaps *overlaps)
{
	struct holders *holders = allocate(1, sizeof(*holders));
	__u32 *shard_at = allocate(census->label_count, sizeof(*shard_at));
	double meetings = 2 * (double)(census->sharing[1] + census->sharing[0]);
	size_t stride = (size_t)(meetings / MEETINGS_MAX) + 1, sampled = 0;
	__u8 *shared = allocate(census->shard_count, 1);

	for (size_t place = 1; place < census->label_count; place++)
		shard_at[place] = shard_at[place - 1] + (census->labels[place - 1] == END_OF_SHARD);
	holders->shards = allocate(count, sizeof(*holders->shards));
	for (size_t i = 0; i < count; i++) {
		holders->shards[i] = shard_at[(__u32)holdings[i]];
		holders->starts[(holdings[i] >> 32) + 1]++;
	}
	for (size_t label = 0; label < BACKENDS_MAX; label++)
		holders->starts[label + 1] += holders->starts[label];
	for (size_t place = 0; place < census->label_count; place++) {
		if ((!place || shard_at[place] != shard_at[place - 1]) &&
		    shard_at[place] % stride == 0) {
			meet(census, holders, shard_at[place], place, shared, overlaps->pairs);
			sampled++;
		}
	}
	FOR_EACH(pairs, overlaps->pairs, ARRAY_SIZE(overlaps->pairs))
		*pairs = *pairs * census->shard_count / (2 * sampled ?: 1);
	overlaps->estimated = stride > 1;
	free(holders->shards);
	free(holders);
	free(shard_at);
	free(shared);
}

static struct overlaps take_census(struct census *census)
{
	__u64 *holdings = allocate(census->label_count, sizeof(*holdings));
	struct overlaps overlaps = { 0 };
	size_t count = 0;

	for (size_t place = 0; place < census->label_count; place++)
		if (census->labels[place] != END_OF_SHARD)
			holdings[count++] = HOLDING(census->labels[place], place);
	sort_array(holdings, count, sizeof(*holdings), compare_holdings);
	census->sharing[0] = census->shard_count * (census->shard_count - 1) / 2;
	count_sets(census, holdings, count, 1);
	if (census->steps < SET_STEPS_MAX) {
		invert(census, &overlaps);
	} else {
		census->sharing[1] = 0;
		for (size_t i = 0, holders; i < count; i += holders) {
			holders = run_length(holdings + i, count - i);
			census->sharing[1] += holders * holders / 2;
		}
		compare_pairs(census, holdings, count, &overlaps);
	}
	free(holdings);
	return overlaps;
}

struct overlaps overlaps_count(const struct population *population, bool by_address)
{
	__u16 *label_of =
		by_address ? backends_by_address(population->service, &(size_t){ 0 }) : NULL;
	struct census census = { allocate(population->plan->member_count + population->count,
					  sizeof(__u16)),
				 .shard_count = population->count };
	struct overlaps overlaps;

	for (size_t i = 0; i < population->count; i++)
		add_shard(&census, population_shard(population, i), label_of);
	overlaps = take_census(&census);
	for (size_t j = 0; j <= SHARD_SIZE_MAX; j++)
		if (overlaps.pairs[j])
			overlaps.largest = j;
	free(census.labels);
	free(label_of);
	return overlaps;
}
