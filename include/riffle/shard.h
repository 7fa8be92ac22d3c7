/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* Where a shard is in its layout. */
#pragma once

#include "riffle/tables.h"

struct shard {
	__u32 first; /* in members, from the start of the layout's */
	__u32 size;
};

static __always_inline struct shard shard_of_row(const struct layout *layout, __u64 tenant_hash)
{
	__u32 row = hash_below(tenant_hash, layout->row_count);

	return (struct shard){ row * layout->shard_size, layout->shard_size };
}

/* A BPF function takes at most five arguments, and no structure by value. */
static __always_inline __u64 shard_pack(struct shard shard)
{
	return (__u64)shard.first << 32 | shard.size;
}

static __always_inline struct shard shard_unpack(__u64 packed)
{
	return (struct shard){ packed >> 32, packed };
}
