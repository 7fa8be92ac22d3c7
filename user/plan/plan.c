// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
#include "plan/plan.h"

#include <string.h>

#include "base/memory.h"
#include "plan/fleet.h"
#include "plan/groups.h"
#include "plan/secret.h"

static __u16 *plan_rows(const struct secret *secret, const struct service_config *service)
{
	size_t size = service->shard_size;
	__u16 *rows = allocate(service->row_count, size * sizeof(*rows));
	struct hash_key key = secret_hash_key(secret, "row");
	struct groups groups;

	groups_init(&groups, secret, service);
	for (size_t row = 0; row < service->row_count; row++) {
		__u64 tenant = hash_word(&key, row);
		struct fleet *fleet = groups_choose(&groups, tenant);
		size_t filled = size < fleet->count ? size : fleet->count;

		fleet_fill_row(fleet, tenant, filled, rows + row * size);
		while (filled < size)
			rows[row * size + filled++] = service->backend_count;
	}
	groups_free(&groups);
	return rows;
}

struct plan *plan_new(struct config *config)
{
	struct plan *plan = allocate(1, sizeof(*plan));

	plan->config = config;
	plan->services = allocate(config->service_count, sizeof(*plan->services));
	for (size_t i = 0; i < config->service_count; i++)
		plan->services[i].rows = plan_rows(&config->secret, &config->services[i]);
	return plan;
}

void plan_free(struct plan *plan)
{
	if (!plan)
		return;
	FOR_EACH(service, plan->services, plan->config->service_count)
		free(service->rows);
	free(plan->services);
	config_free(plan->config);
	free(plan);
}
