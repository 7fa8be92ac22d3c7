// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
#include "datapath/tables.h"

#include <endian.h>
#include <string.h>
#include <sys/param.h>

#include "base/memory.h"
#include "datapath/layouts.h"
#include "datapath/listeners.h"
#include "datapath/roster.h"
#include "plan/secret.h"

/* Each size is the one before, with every position's surplus handed to the new position. */
static void build_positions(struct tables *tables, __u32 largest_shard)
{
	const __u32 buckets = ARRAY_SIZE(tables->positions->position);

	TABLE_ALLOCATE(tables, positions, largest_shard);
	for (__u32 size = 2; size <= largest_shard; size++) {
		__u32 kept[SHARD_SIZE_MAX] = { 0 };

		for (__u32 bucket = 0; bucket < buckets; bucket++) {
			__u8 position = tables->positions[size - 2].position[bucket];

			if (kept[position]++ * size + position >= buckets)
				position = size - 1;
			tables->positions[size - 1].position[bucket] = position;
		}
	}
}

static void set_key(struct service *service, const struct service_config *config)
{
	union address ones = { .halves = { ~0ULL, ~0ULL } };
	struct prefix ipv4 = prefix_of(&ones, config->ipv4_prefix_length);
	struct prefix ipv6 = prefix_of(&ones, config->ipv6_prefix_length);

	service->key = config->key;
	service->has_default_key = config->key == KEY_SOURCE && config->ipv4_prefix_length == 32 &&
				   config->ipv6_prefix_length == IPV6_SOURCE_PREFIX_LENGTH;
	service->ipv4_mask = be32toh(ipv4.address.words[0]);
	service->ipv6_mask[0] = be64toh(ipv6.address.halves[0]);
	service->ipv6_mask[1] = be64toh(ipv6.address.halves[1]);
}

static void build_services(struct tables *tables, const struct plan *plan,
			   const struct roster *roster)
{
	const struct config *config = plan->config;
	__u32 largest_shard = 1;

	TABLE_ALLOCATE(tables, services, tables->size.service_records);
	layouts_begin(tables);
	for (size_t i = 0; i < config->service_count; i++) {
		const struct service_config *wanted = &config->services[i];
		struct service *service = &tables->services[roster->services[i].id];

		service->id = roster->services[i].id;
		set_key(service, wanted);
		service->layout =
			layout_add(tables, wanted, &plan->services[i], roster->services[i].slots);
		largest_shard = MAX(largest_shard, wanted->shard_size);
		FOR_EACH(tenant, wanted->tenants, wanted->tenant_count)
			largest_shard = MAX(largest_shard, tenant->shard_size);
	}
	build_positions(tables, largest_shard);
}

void tables_build(struct tables *tables, const struct plan *plan, const struct tables *previous,
		  const struct counts *counts)
{
	const struct config *config = plan->config;
	struct roster roster;

	*tables = (struct tables){ .settings = {
					   .format_version = MAP_FORMAT_VERSION,
					   .tenant_key = secret_hash_key(&config->secret, "tenant"),
					   .flow_key = secret_hash_key(&config->secret, "flow"),
				   } };
	roster_build(&roster, tables, config, previous, counts);
	listeners_build(tables, config, &roster);
	build_services(tables, plan, &roster);
	roster_free(&roster);
}

void tables_free(struct tables *tables)
{
#define X(name, entry) free(tables->name);
	TABLES(X)
#undef X
}

__u32 tables_find_service(const struct tables *tables, const char *name)
{
	FOR_EACH_SERVICE(id, tables)
		if (!strcmp(tables->service_records[id].name, name))
			return id;
	return NO_SERVICE;
}
