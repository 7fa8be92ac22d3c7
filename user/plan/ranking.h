/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* The heaviest tenants of the last two seconds, from samples, in a fixed amount of memory. */
#pragma once

#include <stddef.h>

#include "riffle/sample.h"

struct usage {
	double packets, bytes, connections, drops;
};

struct ranked {
	struct usage per_second;
	const struct sample *sample; /* its latest; valid until the ranking next changes */
};

struct ranking *ranking_new(__u64 now_ms);
void ranking_free(struct ranking *ranking);

void ranking_advance(struct ranking *ranking, __u64 now_ms);

/* Samples with one `identity` are of one tenant. */
void ranking_add(struct ranking *ranking, __u64 identity, const struct sample *sample);

/* Heaviest first, by packets. The caller frees the array. */
struct ranked *ranking_list(const struct ranking *ranking, size_t *count);
