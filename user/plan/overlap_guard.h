/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/*
 * Remembers the shards given out, and says whether a new one may join them. A shard larger than
 * max_overlap may not share more than that with any other. A smaller one must only be new.
 */
#pragma once

#include "plan/model.h"

struct overlap_guard;

/* Fails if the service is too large to check in reasonable time and memory. */
int guard_new(const struct secret *secret, const struct service_config *service,
	      struct overlap_guard **result, struct error *error);
void guard_free(struct overlap_guard *guard);

/* Judges the last of `count` members of a shard of `size`. Those before it have been admitted. */
bool guard_admits(struct overlap_guard *guard, const __u16 *members, size_t count, size_t size);

/* The members must stay where they are. */
void guard_add(struct overlap_guard *guard, const __u16 *members, size_t size);
