/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/*
 * Tenants' limits. Sampled packets fill a sketch, and a tenant whose cell is busy is given an exact
 * bucket. Only a bucket drops packets, so sharing a cell or a row costs a quiet tenant nothing.
 */
#pragma once

#include "riffle/hash.h"

enum measure {
	MEASURE_PACKETS,
	MEASURE_BYTES,
	MEASURE_CONNECTIONS,
	MEASURES
};

enum {
	SKETCH_CELLS = 1 << 14,
	HEAVY_SETS = 1 << 12,
	HEAVY_WAYS = 4,
};

/* Time is in 1,024ths of a nanosecond, and wraps. */
#define TICKS_PER_SECOND 1024000000000ULL

/* The time that one of each takes at the limit, or 0 where there is none. */
struct limit {
	__u64 cost[MEASURES];
	__u64 padding;
};

/* Which tenants have the buckets of one set. 0 is nobody. */
struct heavy_set {
	__u64 tenant[HEAVY_WAYS];
};

/* A packet passes if no `due` is in the future, and then moves each on by its cost. */
struct heavy_bucket {
	__u64 due[MEASURES];
	__u64 cost[MEASURES];
	__u64 padding[2];
};
