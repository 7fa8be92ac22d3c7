// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
#include "datapath/tables.h"

#include <endian.h>
#include <string.h>

#include "base/memory.h"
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

static size_t member_count(const struct layout *layout)
{
	return (size_t)layout->row_count * layout->shard_size;
}

/* Takes the room for a layout at the end of each table. */
static struct layout reserve(struct table_sizes *size, const struct service_config *service)
{
	/* The slot after the last is empty, and pads the rows of smaller groups. */
	size_t slots = service->backend_count + service_has_groups(service);
	struct layout layout = { size->members,	      size->slots, service->row_count,
				 service->shard_size, slots > 256, service->when_shard_down };

	size->members += member_count(&layout) << layout.wide;
	size->slots += slots;
	if (size->positions < layout.shard_size)
		size->positions = layout.shard_size;
	return layout;
}

static void write_rows(struct tables *tables, const struct layout *layout, const __u16 *rows)
{
	__u8 *at = tables->members + layout->members_start;

	FOR_EACH(member, rows, member_count(layout)) {
		*at++ = *member;
		if (layout->wide)
			*at++ = *member >> 8;
	}
}

static void build_services(struct tables *tables, const struct plan *plan,
			   const struct roster *roster)
{
	const struct config *config = plan->config;

	TABLE_ALLOCATE(tables, services, tables->size.service_records);
	for (size_t i = 0; i < config->service_count; i++) {
		struct service *service = &tables->services[roster->services[i].id];

		service->id = roster->services[i].id;
		set_key(service, &config->services[i]);
		service->layout = reserve(&tables->size, &config->services[i]);
	}
	TABLE_ALLOCATE(tables, members, tables->size.members);
	TABLE_ALLOCATE(tables, slots, tables->size.slots);
	for (size_t i = 0; i < config->service_count; i++) {
		const struct layout *layout = &tables->services[roster->services[i].id].layout;

		write_rows(tables, layout, plan->services[i].rows);
		memcpy(tables->slots + layout->slots_start, roster->services[i].slots,
		       config->services[i].backend_count * sizeof(*tables->slots));
	}
	build_positions(tables, tables->size.positions);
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
