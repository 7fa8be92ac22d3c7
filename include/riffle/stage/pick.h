/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/*
 * Stage: from a tenant and a flow to a backend.
 *
 * A flow prefers one position of its shard. If that member is out, it ranks the other positions by
 * a hash of its own, so a failed member's flows spread evenly and no other flow moves.
 */
#pragma once

#include "riffle/shard.h"

enum {
	REHASH_ATTEMPTS = 256
};

static __always_inline __u32 member_at(const struct layout *layout, struct shard shard,
				       __u32 position)
{
	const __u8 *low, *high;
	const __u16 *slot;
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
	slot = LOOKUP(slots, layout->slots_start + index);
	return likely(slot) ? *slot : NO_BACKEND;
}

static __always_inline __u32 preferred_member(const struct layout *layout, struct shard shard,
					      __u64 hash_of_flow)
{
	const struct positions *table = LOOKUP(positions, shard.size - 1);

	if (unlikely(!table))
		return NO_BACKEND;
	return member_at(layout, shard, table->position[hash_of_flow >> (64 - POSITION_BITS)]);
}

static __always_inline bool is_usable(__u32 slot, __u32 view, bool holding)
{
	const struct backend *backend = LOOKUP(backends, slot);

	return backend && (holding ? backend->holding : backend->serving) >> view & 1;
}

SLOW_PATH __u32 best_member(const struct layout *layout, __u64 packed_shard, __u64 hash_of_flow,
			    __u32 view, bool holding)
{
	struct shard shard = shard_unpack(packed_shard);
	__u64 best_rank = 0;
	__u32 best;

	if (!layout)
		return NO_BACKEND;
	best = preferred_member(layout, shard, hash_of_flow);
	if (is_usable(best, view, holding))
		return best;
	best = NO_BACKEND;
	for (__u32 position = 0; position < shard.size && position < SHARD_SIZE_MAX; position++) {
		__u32 slot = member_at(layout, shard, position);
		__u64 rank = hash_again(hash_of_flow, position);

		if (rank >= best_rank && is_usable(slot, view, holding)) {
			best = slot;
			best_rank = rank;
		}
	}
	return best;
}

/* Tries rows in an order that is the tenant's own, which keeps weights and zones in force. */
static __always_inline __u32 rehash(const struct layout *layout, __u64 tenant_hash,
				    __u64 hash_of_flow, __u32 view)
{
	__u32 slot = NO_BACKEND;

	for (__u32 attempt = 0; attempt < REHASH_ATTEMPTS && slot == NO_BACKEND; attempt++)
		slot = best_member(
			layout, shard_pack(shard_of_row(layout, hash_again(tenant_hash, attempt))),
			hash_of_flow, view, false);
	return slot;
}

SLOW_PATH __u32 pick_around(__u32 service_id, __u32 view, __u64 packed_shard, __u64 tenant_hash,
			    __u64 hash_of_flow)
{
	const struct service *service = LOOKUP(services, service_id);
	const struct layout *layout;
	__u32 slot, last_resort;

	if (!service)
		return NO_BACKEND;
	layout = &service->layout;
	slot = best_member(layout, packed_shard, hash_of_flow, view, false);
	if (slot != NO_BACKEND || layout->when_shard_down == SHARD_DOWN_DROP)
		return slot;
	last_resort = service->last_resort[view % VIEWS];
	if (layout->when_shard_down == SHARD_DOWN_REHASH && last_resort != NO_BACKEND)
		return rehash(layout, tenant_hash, hash_of_flow, view) ?: last_resort;
	return best_member(layout, packed_shard, hash_of_flow, view, true);
}

/* Returns NULL if nobody can take the flow. */
static __always_inline const struct backend *pick(const struct service *service, struct shard shard,
						  __u64 tenant_hash, __u64 hash_of_flow,
						  __u32 *slot)
{
	const struct layout *layout = &service->layout;
	const struct backend *backend;
	__u32 view;

	*slot = preferred_member(layout, shard, hash_of_flow);
	backend = LOOKUP(backends, *slot);
	view = *(const volatile __u8 *)&service->view;
	if (likely(backend && backend->serving >> view & 1))
		return backend;
	*slot = pick_around(service->id, view, shard_pack(shard), tenant_hash, hash_of_flow);
	return *slot == NO_BACKEND ? NULL : LOOKUP(backends, *slot);
}
