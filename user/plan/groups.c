// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
#include "plan/groups.h"

#include <string.h>

#include "base/memory.h"
#include "plan/score.h"
#include "plan/secret.h"

void groups_init(struct groups *groups, const struct secret *secret,
		 const struct service_config *service)
{
	const char **names = allocate(service->backend_count, sizeof(*names));
	struct name_key key = secret_name_key(secret, "group");

	for (size_t i = 0; i < service->backend_count; i++)
		names[i] = service->backends[i].group ?: "";
	sort_array(names, service->backend_count, sizeof(*names), compare_by_name);
	*groups = (struct groups){ .padding = service->backend_count,
				   .salts = allocate(service->backend_count, sizeof(__u32)),
				   .multipliers = allocate(service->backend_count, sizeof(__u32)),
				   .scores = allocate(service->backend_count, sizeof(__u32)) };
	for (size_t i = 0; i < service->backend_count; i++) {
		__u64 hash = name_hash(&key, names[i]);

		if (i && !strcmp(names[i], names[i - 1]))
			continue;
		groups->salts[groups->count] = hash >> 32;
		groups->multipliers[groups->count] = hash | 1;
		fleet_init(APPEND(groups->fleets, groups->count), secret, service,
			   *names[i] ? names[i] : NULL);
	}
	free(names);
}

void groups_free(struct groups *groups)
{
	FOR_EACH(fleet, groups->fleets, groups->count)
		fleet_free(fleet);
	free(groups->fleets);
	free(groups->salts);
	free(groups->multipliers);
	free(groups->scores);
}

static struct fleet *choose_group(struct groups *groups, __u64 tenant)
{
	if (groups->count == 1)
		return groups->fleets;
	score_all(tenant >> 32, groups->salts, groups->multipliers, groups->scores, groups->count);
	return &groups->fleets[score_lowest(groups->scores, groups->count)];
}

void groups_fill_row(struct groups *groups, __u64 tenant, size_t size, __u16 *members)
{
	struct fleet *fleet = choose_group(groups, tenant);
	size_t filled = size < fleet->count ? size : fleet->count;

	fleet_fill_row(fleet, tenant, filled, members);
	while (filled < size)
		members[filled++] = groups->padding;
}
