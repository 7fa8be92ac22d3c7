/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/*
 * Fixed shards. A tenant hashes to one group by the groups' names alone, so adding a replica moves
 * no tenant. A service without groups is one group of all its backends.
 */
#pragma once

#include "plan/fleet.h"

struct groups {
	size_t count;
	__u16 padding;
	struct fleet *fleets;
	__u32 *salts, *multipliers, *scores;
};

void groups_init(struct groups *groups, const struct secret *secret,
		 const struct service_config *service);
void groups_free(struct groups *groups);
/* Writes the tenant's first choice of shard, padded to `size` if its group is smaller. */
void groups_fill_row(struct groups *groups, __u64 tenant, size_t size, __u16 *members);
