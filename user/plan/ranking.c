/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/*
 * A tenant has one of a few places, and takes that of the lightest there. A light tenant soon loses
 * its place again, and a heavy one is sampled often enough to keep it.
 */
#include "plan/ranking.h"

#include <string.h>
#include <sys/param.h>

#include "base/memory.h"

enum {
	SETS = 1024,
	WAYS = 4,
	SLICES = 4,
	SLICE_MS = 500
};

struct standing_in_set {
	__u64 identity;
	double packets; /* in all slices */
};

struct tally {
	struct usage slices[SLICES];
	struct sample sample;
};

struct ranking {
	struct standing_in_set places[SETS * WAYS];
	struct tally tallies[SETS * WAYS];
	__u64 began_ms, now_ms;
};

struct ranking *ranking_new(__u64 now_ms)
{
	struct ranking *ranking = allocate(1, sizeof(*ranking));

	ranking->began_ms = ranking->now_ms = now_ms;
	return ranking;
}

void ranking_free(struct ranking *ranking)
{
	free(ranking);
}

static struct usage total_of(const struct tally *tally, double scale)
{
	struct usage total = { 0 };

	FOR_EACH(slice, tally->slices, SLICES) {
		total.packets += scale * slice->packets;
		total.bytes += scale * slice->bytes;
		total.connections += scale * slice->connections;
		total.drops += scale * slice->drops;
	}
	return total;
}

void ranking_advance(struct ranking *ranking, __u64 now_ms)
{
	__u64 first = ranking->now_ms / SLICE_MS + 1;

	for (__u64 slice = first; slice <= now_ms / SLICE_MS && slice < first + SLICES; slice++) {
		for (size_t i = 0; i < ARRAY_SIZE(ranking->places); i++) {
			if (ranking->places[i].packets > 0) {
				ranking->tallies[i].slices[slice % SLICES] = (struct usage){ 0 };
				ranking->places[i].packets =
					total_of(&ranking->tallies[i], 1).packets;
			}
		}
	}
	ranking->now_ms = now_ms;
}

static size_t place_of(struct ranking *ranking, __u64 identity)
{
	size_t first = (size_t)hash_below(identity, SETS) * WAYS, lightest = first;

	for (size_t i = first; i < first + WAYS; i++) {
		if (ranking->places[i].identity == identity)
			return i;
		if (ranking->places[i].packets < ranking->places[lightest].packets)
			lightest = i;
	}
	ranking->places[lightest] = (struct standing_in_set){ identity };
	memset(ranking->tallies[lightest].slices, 0, sizeof(ranking->tallies->slices));
	return lightest;
}

void ranking_add(struct ranking *ranking, __u64 identity, const struct sample *sample)
{
	size_t place = place_of(ranking, identity);
	struct usage *usage = &ranking->tallies[place].slices[ranking->now_ms / SLICE_MS % SLICES];
	double weight = (double)DICE_SIDES / sample->below;

	ranking->places[place].packets += weight;
	usage->packets += weight;
	usage->bytes += weight * sample->frame_bytes;
	usage->connections += weight * sample->opens;
	usage->drops += weight * (sample->outcome != OUTCOME_FORWARDED);
	memcpy(&ranking->tallies[place].sample, sample,
	       offsetof(struct sample, key) + sample->key_length);
}

static int compare_ranked(const void *a, const void *b)
{
	return COMPARE(((const struct ranked *)b)->per_second.packets,
		       ((const struct ranked *)a)->per_second.packets);
}

struct ranked *ranking_list(const struct ranking *ranking, size_t *count)
{
	__u64 window_ms = MIN((SLICES - 1L) * SLICE_MS + ranking->now_ms % SLICE_MS,
			      MAX(ranking->now_ms - ranking->began_ms, SLICE_MS));
	struct ranked *list = NULL;

	*count = 0;
	for (size_t i = 0; i < ARRAY_SIZE(ranking->places); i++)
		if (ranking->places[i].packets > 0)
			*APPEND(list, *count) =
				(struct ranked){ total_of(&ranking->tallies[i],
							  1000.0 / (double)window_ms),
						 &ranking->tallies[i].sample };
	sort_array(list, *count, sizeof(*list), compare_ranked);
	return list;
}
