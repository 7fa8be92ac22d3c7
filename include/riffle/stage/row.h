/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* Stage: from a key to its shard: a listed tenant's own, or else the row that it hashes to. */
#pragma once

#include "riffle/shard.h"
#include "riffle/stage/key.h"

/* The search has no branch on the key, which the CPU would guess wrong half the time. */
static __always_inline const struct segment *find_segment(__u32 directory_index, __u64 word)
{
	const struct directory *directory = LOOKUP(directories, directory_index);
	const struct bucket *bucket;
	__u64 at = 0;

	if (unlikely(!directory))
		return NULL;
	if (likely(word >= directory->lowest))
		at = ((word - directory->lowest) >> directory->shift) + 1;
	if (unlikely(at > directory->last_bucket))
		at = directory->last_bucket;
	bucket = LOOKUP(buckets, directory->buckets_start + at);
	if (unlikely(!bucket))
		return NULL;
	at = (__u64)directory->segments_start + bucket->first_segment;
	for (__u64 step = 1ULL << bucket->steps; step > 1;) {
		const struct segment *middle;

		step = (__u32)step / 2;
		middle = LOOKUP(segments, at + step);
		if (unlikely(!middle))
			return NULL;
		at += step & all_ones_if_negative(middle->first - word - 1);
	}
	return LOOKUP(segments, at);
}

static __always_inline const struct segment *find_listed(const struct layout *layout,
							 enum key_kind key, const struct flow *flow)
{
	const struct segment *segment;
	__u32 start = layout->directories_start, next;
	struct number number = key_of(key, flow);
	__u64 high = number.high, low = number.low;

	if (!flow->ipv6 || unlikely(key == KEY_PORT))
		return find_segment(start, low);
	next = layout->fullest_directory;
	if (high >> 32 != layout->fullest_word || !next) {
		segment = find_segment(start + 1, high >> 32);
		if (!segment || segment->shard_size || !segment->target)
			return segment;
		next = segment->target;
	}
	segment = find_segment(start + next, (__u32)high);
	if (unlikely(segment && !segment->shard_size && segment->target))
		segment = find_segment(start + segment->target, low >> 32);
	if (unlikely(segment && !segment->shard_size && segment->target))
		segment = find_segment(start + segment->target, (__u32)low);
	return segment;
}

/* Returns false for a key that the service drops. `listed` is whether any service lists some. */
static __always_inline bool find_shard(const struct layout *layout, enum key_kind key,
				       const struct flow *flow, __u64 tenant_hash,
				       const bool listed, struct shard *shard)
{
	if (listed) {
		const struct segment *segment =
			layout->directories_start ? find_listed(layout, key, flow) : NULL;

		if (segment && segment->shard_size) {
			*shard = (struct shard){ segment->target, segment->shard_size };
			return true;
		}
		if (layout->drops_unlisted)
			return false;
	}
	*shard = shard_of_row(layout, tenant_hash);
	return true;
}
