/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* How many pairs of a population's shards share 0, 1, 2 and more backends. */
#pragma once

#include "plan/population.h"

struct overlaps {
	__u64 pairs[SHARD_SIZE_MAX + 1];
	size_t largest;
	bool estimated; /* from a sample, since the shards are both many and large */
};

/* With `by_address`, backends that have one address count as one. */
struct overlaps overlaps_count(const struct population *population, bool by_address);

/* For each backend, the index of the first that has its address. The caller frees it. */
__u16 *backends_by_address(const struct service_config *service, size_t *address_count);
