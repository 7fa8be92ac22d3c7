/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/*
 * Stage: from a tenant and a flow to a backend.
 *
 * A flow prefers one position of its shard. If that member is out, it ranks the other positions by
 * a hash of its own, so a failed member's flows spread evenly and no other flow moves.
 */
#pragma once

#include "riffle/tables.h"

enum {
	REHASH_ATTEMPTS = 256
};

struct shard {
	__u32 first_member;
	__u32 size;
};

/* The inputs of the slow path, together because a BPF function takes only five arguments. */
struct choice {
	__u64 tenant_hash;
	__u64 flow_hash;
	struct layout layout;
	__u16 last_resort;
	__u8 view;
};

static __always_inline struct shard shard_of_tenant(const struct layout *layout, __u64 tenant_hash)
{
	__u32 row = hash_below(tenant_hash, layout->row_count);

	return (struct shard){ layout->first_member + row * layout->shard_size,
			       layout->shard_size };
}

static __always_inline __u32 member_at(struct shard shard, __u32 position)
{
	__u32 index = shard.first_member + position;
	const struct member_block *block = LOOKUP(members, index / BLOCK_MEMBERS);

	return block ? block->slots[index % BLOCK_MEMBERS] : NO_BACKEND;
}

static __always_inline __u32 preferred_member(struct shard shard, __u64 hash_of_flow)
{
	const struct positions *table = LOOKUP(positions, shard.size - 1);

	return table ? member_at(shard, table->position[hash_of_flow >> (64 - POSITION_BITS)])
		     : NO_BACKEND;
}

static __always_inline bool is_usable(__u32 slot, __u32 view, bool holding)
{
	const struct backend *backend = LOOKUP(backends, slot);

	return backend && (holding ? backend->holding : backend->serving) >> view & 1;
}

SLOW_PATH __u32 best_member(__u32 first_member, __u32 size, __u64 hash_of_flow, __u32 view,
			    bool holding)
{
	struct shard shard = { first_member, size };
	__u32 best = preferred_member(shard, hash_of_flow);
	__u64 best_rank = 0;

	if (is_usable(best, view, holding))
		return best;
	best = NO_BACKEND;
	for (__u32 position = 0; position < size && position < SHARD_SIZE_MAX; position++) {
		__u32 slot = member_at(shard, position);
		__u64 rank = hash_again(hash_of_flow, position);

		if (rank >= best_rank && is_usable(slot, view, holding)) {
			best = slot;
			best_rank = rank;
		}
	}
	return best;
}

static __always_inline __u32 best_of_tenant(const struct choice *choice, __u64 tenant_hash,
					    bool holding)
{
	struct shard shard = shard_of_tenant(&choice->layout, tenant_hash);

	return best_member(shard.first_member, shard.size, choice->flow_hash, choice->view,
			   holding);
}

/* Tries rows in an order that is the tenant's own, which keeps weights and zones in force. */
static __always_inline __u32 rehash(const struct choice *choice)
{
	for (__u32 attempt = 0; attempt < REHASH_ATTEMPTS; attempt++) {
		__u32 slot =
			best_of_tenant(choice, hash_again(choice->tenant_hash, attempt), false);

		if (slot != NO_BACKEND)
			return slot;
	}
	return choice->last_resort;
}

SLOW_PATH __u32 pick_around(const struct choice *choice)
{
	__u32 slot;

	if (!choice)
		return NO_BACKEND;
	slot = best_of_tenant(choice, choice->tenant_hash, false);
	if (slot != NO_BACKEND || choice->layout.when_shard_down == SHARD_DOWN_DROP)
		return slot;
	if (choice->layout.when_shard_down == SHARD_DOWN_REHASH &&
	    choice->last_resort != NO_BACKEND)
		return rehash(choice);
	return best_of_tenant(choice, choice->tenant_hash, true);
}

/* Returns NULL if nobody can take the flow. */
static __always_inline const struct backend *pick(const struct service *service, __u64 tenant_hash,
						  __u64 hash_of_flow, __u32 *slot)
{
	__u32 view = *(const volatile __u8 *)&service->view % VIEWS;
	const struct backend *backend;

	*slot = preferred_member(shard_of_tenant(&service->layout, tenant_hash), hash_of_flow);
	backend = LOOKUP(backends, *slot);
	if (__builtin_expect(backend && backend->serving >> view & 1, 1))
		return backend;
	*slot = pick_around(&(struct choice){ tenant_hash, hash_of_flow, service->layout,
					      service->last_resort[view], view });
	return *slot == NO_BACKEND ? NULL : LOOKUP(backends, *slot);
}
