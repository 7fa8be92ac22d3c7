// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
/*
 * A million shards make 5e11 pairs, too many to visit. But it is cheap to find every set of j
 * backends that two or more shards hold. That counts each pair C(overlap, j) times, and binomial
 * inversion turns those totals into the histogram. Where shards share very many sets, each shard
 * is instead compared with those that it meets.
 */
#include "plan/overlaps.h"

#include <math.h>
#include <string.h>
#include <sys/param.h>

#include "base/memory.h"
#include "plan/fleet.h"

#define SET_STEPS_MAX 100000000
#define MEETINGS_MAX 1e9
#define SAMPLED_MEETINGS 2e8

enum {
	END_OF_SHARD = 0xffff,
	STEPS_PER_SET = 8
};

struct census {
	__u16 *labels; /* each shard's backends, ascending and distinct, then END_OF_SHARD */
	size_t label_count, shard_count, largest, steps;
	__u32 tally[BACKENDS_MAX]; /* by label; all 0 between uses */
	__u16 seen[BACKENDS_MAX];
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
	census->largest = MAX(census->largest, count);
}

/* Brings equal labels together among these places in `labels`, and drops those that are alone. */
static __u32 *group_by_label(struct census *census, const __u32 *places, size_t *count)
{
	__u32 *grouped = allocate(*count, sizeof(*grouped)), kept = 0;
	size_t seen_count = 0;

	FOR_EACH(place, places, *count)
		if (!census->tally[census->labels[*place]]++)
			census->seen[seen_count++] = census->labels[*place];
	FOR_EACH(label, census->seen, seen_count)
		census->tally[*label] =
			census->tally[*label] > 1 ? kept += census->tally[*label] : 0;
	FOR_EACH(place, places, *count)
		if (census->tally[census->labels[*place]])
			grouped[--census->tally[census->labels[*place]]] = *place;
	FOR_EACH(label, census->seen, seen_count)
		census->tally[*label] = 0;
	*count = kept;
	return grouped;
}

static size_t run_length(const struct census *census, const __u32 *places, size_t count)
{
	size_t length = 1;

	while (length < count && census->labels[places[length]] == census->labels[*places])
		length++;
	return length;
}

/* The places complete sets of `size` backends that differ only in the last. It frees them. */
static void count_sets(struct census *census, __u32 *places, size_t count, size_t size)
{
	__u32 *grouped = group_by_label(census, places, &count);

	free(places);
	for (size_t at = 0, holders; at < count && census->steps < SET_STEPS_MAX; at += holders) {
		size_t larger_count = 0;
		__u32 *larger;

		holders = run_length(census, grouped + at, count - at);
		census->sharing[size] += holders * (holders - 1) / 2;
		larger = must_have(reallocarray(NULL, holders, census->largest * sizeof(*larger)));
		FOR_EACH(place, grouped + at, holders)
			for (__u32 next = *place + 1; census->labels[next] != END_OF_SHARD; next++)
				larger[larger_count++] = next;
		census->steps += larger_count + STEPS_PER_SET;
		count_sets(census, larger, larger_count, size + 1);
	}
	free(grouped);
}

/* What count_sets would take if the shards were random. A set is extended only if two hold it. */
static double likely_steps(const struct census *census, size_t backend_count)
{
	double shards = (double)census->shard_count, steps = 0;
	double size = round((double)census->label_count / shards) - 1;

	for (unsigned int j = 1; j < size; j++)
		steps += shards * binomial(size, j + 1) *
			 fmin(1, shards * binomial(size, j) / binomial((double)backend_count, j));
	return steps;
}

/* Exact, since the arithmetic is modulo 2^64 and every answer fits. */
static void invert(const struct census *census, struct overlaps *overlaps)
{
	memcpy(overlaps->pairs, census->sharing, sizeof(overlaps->pairs));
	for (size_t pass = 0; pass < SHARD_SIZE_MAX; pass++)
		for (size_t j = SHARD_SIZE_MAX; j > pass; j--)
			overlaps->pairs[j - 1] -= overlaps->pairs[j];
}

/* The shards that hold one backend. */
struct holders {
	__u32 *shards;
	size_t count;
};

static void meet(const struct census *census, const struct holders *holders, size_t shard,
		 const __u16 *label, __u8 *shared, __u64 *met)
{
	for (; *label != END_OF_SHARD; label++) {
		struct holders others = holders[*label];

		FOR_EACH(other, others.shards, others.count)
			shared[*other]++;
	}
	shared[shard] = 0;
	FOR_EACH(count, shared, census->shard_count)
		met[*count]++;
	met[0]--;
	memset(shared, 0, census->shard_count);
}

/* Returns how many steps it would take for every shard to meet the others. */
static double list_holders(const struct census *census, struct holders *holders)
{
	double meetings = (double)census->shard_count * (double)census->shard_count;
	__u32 shard = 0;

	FOR_EACH(label, census->labels, census->label_count) {
		if (*label == END_OF_SHARD) {
			shard++;
			continue;
		}
		*APPEND(holders[*label].shards, holders[*label].count) = shard;
		meetings += 2 * (double)holders[*label].count;
	}
	return meetings;
}

static void compare_pairs(const struct census *census, struct overlaps *overlaps)
{
	struct holders *holders = allocate(BACKENDS_MAX, sizeof(*holders));
	double meetings = list_holders(census, holders);
	size_t stride = meetings > MEETINGS_MAX ? (size_t)(meetings / SAMPLED_MEETINGS) : 1;
	__u8 *shared = allocate(census->shard_count, 1);
	const __u16 *label = census->labels;
	size_t sampled = 0;

	for (size_t shard = 0; shard < census->shard_count; shard++, label++) {
		if (shard % stride == 0) {
			meet(census, holders, shard, label, shared, overlaps->pairs);
			sampled++;
		}
		while (*label != END_OF_SHARD)
			label++;
	}
	FOR_EACH(pairs, overlaps->pairs, ARRAY_SIZE(overlaps->pairs))
		*pairs = *pairs * census->shard_count / (2 * sampled ?: 1);
	overlaps->estimated = stride > 1;
	FOR_EACH(list, holders, BACKENDS_MAX)
		free(list->shards);
	free(holders);
	free(shared);
}

/* Returns false if the shards share too many sets. */
static bool count_by_sets(struct census *census, struct overlaps *overlaps)
{
	__u32 *places = allocate(census->label_count, sizeof(*places));
	size_t count = 0;

	for (size_t place = 0; place < census->label_count; place++)
		if (census->labels[place] != END_OF_SHARD)
			places[count++] = place;
	census->sharing[0] = census->shard_count * (census->shard_count - 1) / 2;
	count_sets(census, places, count, 1);
	if (census->steps >= SET_STEPS_MAX)
		return false;
	invert(census, overlaps);
	return true;
}

struct overlaps overlaps_count(const struct population *population, bool by_address)
{
	size_t backend_count = population->service->backend_count;
	__u16 *label_of =
		by_address ? backends_by_address(population->service, &backend_count) : NULL;
	struct census census = { allocate(population->plan->member_count + population->count,
					  sizeof(__u16)),
				 .shard_count = population->count };
	struct overlaps overlaps = { 0 };

	for (size_t i = 0; i < population->count; i++)
		add_shard(&census, population_shard(population, i), label_of);
	if (likely_steps(&census, backend_count) > SET_STEPS_MAX ||
	    !count_by_sets(&census, &overlaps))
		compare_pairs(&census, &overlaps);
	for (size_t j = 0; j <= SHARD_SIZE_MAX; j++)
		if (overlaps.pairs[j])
			overlaps.largest = j;
	free(census.labels);
	free(label_of);
	return overlaps;
}
