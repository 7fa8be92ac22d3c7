/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* Chooses further members for a hot shard, keeping its zone spread and max_overlap. */
#pragma once

#include "plan/plan.h"

struct grown_shard {
	const struct tenant_config *tenant; /* NULL if it is not listed */
	__u16 members[SHARD_SIZE_MAX];
	size_t size;
};

struct growth {
	const struct plan *plan;
	const struct service_config *service;
	struct grown_shard *others; /* that have grown */
	size_t other_count;
	const bool *is_out; /* by backend, or NULL: those that are no use as new members */
};

/* Whether a shard can take that backend and keep to max_shard_size and the zone spread. */
bool growth_fits(const struct service_config *service, const __u16 *members, size_t size,
		 __u16 backend);

/* Whether it can take it and keep to max_overlap. */

bool growth_admits(const struct growth *growth, const struct grown_shard *shard, __u16 backend);

/* An index in the service, or -1. It prefers a backend that no listed or grown shard has. */
int growth_next(const struct growth *growth, const struct grown_shard *shard,
		const char *tenant_name);
