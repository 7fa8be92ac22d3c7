/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/*
 * Stage: from a shard and a flow to a backend.
 *
 * A flow prefers one position of its shard. If that member is out, it ranks the other positions by
 * a hash of its own, so a failed member's flows spread evenly and no other flow moves.
 */
#pragma once

#include "riffle/shard.h"

enum {
	REHASH_ATTEMPTS = 256
};

/* Which backends will do, in one word, since a BPF function takes only five arguments. */
union criteria {
	struct {
		__u8 view;
		__u8 level;
		bool avoids_failed;
	};
	__u32 word;
};

static __always_inline __u32 slot_of_member(const struct layout *layout, __u32 index)
{
	const __u16 *slot = LOOKUP(slots, layout->slots_start + index);

	return likely(slot) ? *slot : NO_BACKEND;
}

static __always_inline __u32 member_at(const struct layout *layout, struct shard shard,
				       __u32 position)
{
	const __u8 *low, *high;
	__u32 index;

	if (likely(!layout->wide)) {
		low = LOOKUP(members, layout->members_start + position + shard.first);
		if (unlikely(!low))
			return NO_BACKEND;
		index = *low;
	} else {
		low = LOOKUP(members, layout->members_start + 2 * (position + shard.first));
		high = LOOKUP(members, layout->members_start + 2 * (position + shard.first) + 1);
		if (unlikely(!low || !high))
			return NO_BACKEND;
		index = *high << 8 | *low;
	}
	return slot_of_member(layout, index);
}

static __always_inline __u32 preferred_position(struct shard shard, __u64 hash_of_flow)
{
	const struct positions *table = LOOKUP(positions, shard.size - 1);

	return likely(table) ? table->position[hash_of_flow >> (64 - POSITION_BITS)] : 0;
}

static __always_inline __u32 preferred_member(const struct layout *layout, struct shard shard,
					      __u64 hash_of_flow)
{
	return likely(shard.size)
		       ? member_at(layout, shard, preferred_position(shard, hash_of_flow))
		       : NO_BACKEND;
}

static __always_inline __u32 preferred_of_tenant(const struct layout *layout,
						 const struct tenant *tenant, __u64 hash_of_flow)
{
	if (!tenant->members)
		return preferred_member(layout, tenant->shard, hash_of_flow);
	return slot_of_member(layout,
			      (__u8)(tenant->members >>
				     (8 * preferred_position(tenant->shard, hash_of_flow) & 31)));
}

static __always_inline bool will_do(__u32 slot, union criteria criteria)
{
	const struct backend *backend = LOOKUP(backends, slot);
	const __u16 *views;

	if (!backend || (criteria.avoids_failed & backend->failed))
		return false;
	views = &backend->holding + (criteria.level - LEVEL_HOLDING) % 4U;
	return *views >> criteria.view & 1;
}

/* A function of its own, or 6.1's verifier would walk it on every turn of the loop below. */
SLOW_PATH __u32 member_if_it_will_do(const struct layout *layout, __u64 packed_shard,
				     __u32 position, __u32 packed_criteria)
{
	__u32 slot = layout ? member_at(layout, shard_unpack(packed_shard), position) : NO_BACKEND;

	return will_do(slot, (union criteria){ .word = packed_criteria }) ? slot : NO_BACKEND;
}

SLOW_PATH __u32 best_member(const struct layout *layout, __u64 packed_shard, __u64 hash_of_flow,
			    __u32 packed_criteria)
{
	__u64 best; /* its rank above its slot, in one register, since the stack is scarce */

	if (!layout)
		return NO_BACKEND;
	best = preferred_member(layout, shard_unpack(packed_shard), hash_of_flow);
	if (will_do(best, (union criteria){ .word = packed_criteria }))
		return best;
	best = NO_BACKEND;
	/* There is a table of positions for each size up to the largest. */
	for (__u32 position = 0; position < shard_unpack(opaque(packed_shard)).size &&
				 position < settings.size.positions;
	     position++) {
		__u64 slot;

		if (hash_again(hash_of_flow, position) >> 16 < best >> 16)
			continue;
		slot = (__u16)member_if_it_will_do(layout, packed_shard, position, packed_criteria);
		if (slot != NO_BACKEND)
			best = hash_again(opaque(hash_of_flow), position) >> 16 << 16 | slot;
	}
	return (__u16)best;
}

/* Tries rows in an order that is the tenant's own, which keeps weights and zones in force. */
static __always_inline __u32 rehash(const struct layout *layout, __u64 tenant_hash,
				    __u64 hash_of_flow, __u32 packed_criteria)
{
	__u32 slot = NO_BACKEND;

	for (__u32 attempt = 0; attempt < REHASH_ATTEMPTS && slot == NO_BACKEND; attempt++)
		slot = best_member(
			layout, shard_pack(shard_of_row(layout, hash_again(tenant_hash, attempt))),
			hash_of_flow, packed_criteria);
	return slot;
}

/* `criteria` is for members that serve. Returns NO_BACKEND if nobody can take the flow. */
static __always_inline __u32 pick(const struct service *service, const struct layout *layout,
				  const struct tenant *tenant, __u64 hash_of_flow,
				  union criteria criteria)
{
	const struct shard shard = tenant->shard;
	__u32 slot = preferred_member(layout, shard, hash_of_flow), last_resort;

	if (!will_do(slot, criteria)) /* or a call is saved */
		slot = best_member(layout, shard_pack(shard), hash_of_flow, criteria.word);
	last_resort = service->last_resort[criteria.view % VIEWS];

	if (slot != NO_BACKEND || layout->when_shard_down == SHARD_DOWN_DROP)
		return slot;
	if (layout->when_shard_down == SHARD_DOWN_REHASH && last_resort != NO_BACKEND &&
	    !tenant->quarantined)
		return rehash(layout, tenant->hash, hash_of_flow, criteria.word) ?: last_resort;
	if (layout->when_shard_down == SHARD_DOWN_SPARES &&
	    (slot = best_member(layout, shard_pack(layout->spares), hash_of_flow, criteria.word)))
		return slot;
	criteria.level = LEVEL_STANDBY;
	slot = best_member(layout, shard_pack(shard), hash_of_flow, criteria.word);
	criteria = (union criteria){ .view = criteria.view, .level = LEVEL_HOLDING };
	return slot ?: best_member(layout, shard_pack(shard), hash_of_flow, criteria.word);
}
