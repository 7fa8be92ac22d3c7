// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
#include "report/change.h"

#include <string.h>

#include "base/memory.h"
#include "plan/movement.h"

struct comparison {
	struct movement movement;
	struct population before, after;
	__u64 *old_keys, *new_keys;
	json_t *moved, *added, *removed, *rematched;
	double flows;
	size_t common;
};

static void compare_tenant(struct comparison *comparison, size_t before, size_t after)
{
	const char *name = comparison->movement.after->tenants[after].name;
	double flows = movement_of_shard(&comparison->movement,
					 population_shard(&comparison->before, before),
					 population_shard(&comparison->after, after));

	comparison->common++;
	comparison->flows += flows;
	if (flows > 0)
		json_object_set_new(comparison->moved, name, json_real(flows));
	if (comparison->old_keys[before] != comparison->new_keys[after])
		json_array_append_new(comparison->rematched, json_string(name));
}

static void compare_tenants(struct comparison *comparison)
{
	const struct tenant_config *old = comparison->movement.before->tenants,
				   *new = comparison->movement.after->tenants;
	size_t before = 0, after = 0;

	while (before < comparison->before.count || after < comparison->after.count) {
		int order = before == comparison->before.count ? 1
			    : after == comparison->after.count
				    ? -1
				    : strcmp(old[before].name, new[after].name);

		if (order < 0)
			json_array_append_new(comparison->removed, json_string(old[before++].name));
		else if (order > 0)
			json_array_append_new(comparison->added, json_string(new[after++].name));
		else
			compare_tenant(comparison, before++, after++);
	}
}

json_t *change_report(const struct plan *old_plan, const struct plan *plan,
		      const struct service_config *service)
{
	const struct service_config *old = config_find_service(old_plan->config, service->name);
	struct population old_rows, rows = unlisted_population(plan, service);
	struct comparison comparison;
	json_t *report;

	if (!old)
		return json_null();
	comparison = (struct comparison){ .before = listed_population(old_plan, old),
					  listed_population(plan, service),
					  tenant_key_hashes(old),
					  tenant_key_hashes(service),
					  json_object(),
					  json_array(),
					  json_array(),
					  json_array() };
	old_rows = unlisted_population(old_plan, old);
	movement_init(&comparison.movement, old_plan->config, old, plan->config, service);
	compare_tenants(&comparison);
	report =
		json_pack("{s:f, s:f, s:o, s:o, s:o, s:o}", "unlisted_flows_moved",
			  movement_of_rows(&comparison.movement, &old_rows, &rows),
			  "listed_flows_moved", comparison.flows / (double)(comparison.common ?: 1),
			  "moved", comparison.moved, "added", comparison.added, "removed",
			  comparison.removed, "keys_changed", comparison.rematched);
	free(comparison.old_keys);
	free(comparison.new_keys);
	return report;
}
