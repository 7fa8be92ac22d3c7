/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* From a configuration to its shards: a pure function of names, zones, weights and the secret. */
#pragma once

#include "plan/model.h"

struct service_plan {
	/*
	 * row_count rows of shard_size indexes into the service's backends. The row of a group that
	 * is smaller than the largest is padded with backend_count.
	 */
	__u16 *rows;
};

struct plan {
	struct config *config;
	struct service_plan *services; /* parallel to the configuration's */
};

/* Takes over the configuration. */
struct plan *plan_new(struct config *config);
void plan_free(struct plan *plan);
