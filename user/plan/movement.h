/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* What share of flows a change of configuration sends to another address. */
#pragma once

#include "plan/population.h"

struct movement {
	const struct service_config *before, *after;
	bool same_secret, same_key;
};

void movement_init(struct movement *movement, const struct config *old_config,
		   const struct service_config *before, const struct config *new_config,
		   const struct service_config *after);

double movement_of_shard(const struct movement *movement, struct members before,
			 struct members after);
double movement_of_rows(const struct movement *movement, const struct population *before,
			const struct population *after);

/* For each tenant, a hash of the keys that it owns. The caller frees it. */
__u64 *tenant_key_hashes(const struct service_config *service);
