// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
/* Whether a service's key, shard size, groups and zones make sense together. */
#include <string.h>

#include "base/memory.h"
#include "config/sections.h"
#include "plan/fleet.h"

#define ZONE_LOAD_MAX 1.5

static int settle_group(struct reader *reader, struct service_config *service,
			const struct backend_config *backend)
{
	unsigned int size = 0;

	FOR_EACH(other, service->backends, service->backend_count) {
		if (!other->weight || strcmp(other->group, backend->group) != 0)
			continue;
		if (backend->weight && other->weight != backend->weight)
			return refuse(
				reader, PLACE_OF(other),
				"the members of group \"%s\" share its flows equally; give them one weight, or 0",
				backend->group);
		size++;
	}
	if (!size || size > SHARD_SIZE_MAX)
		return refuse(reader, PLACE_OF(backend),
			      "group \"%s\" has %u backends with a weight; it needs 1 to %d",
			      backend->group, size, SHARD_SIZE_MAX);
	service->shard_size = size > service->shard_size ? size : service->shard_size;
	return 0;
}

static int settle_groups(struct reader *reader, const struct node *mapping,
			 struct service_config *service)
{
	if (service->key == KEY_FLOW)
		return refuse(reader, node_find(mapping, "key"),
			      "key: flow has no tenants to put in groups; choose another key");
	if (service->shard_size)
		return refuse(reader, node_find(mapping, "shard_size"),
			      "each group is a whole shard; remove shard_size, or the groups");
	FOR_EACH(backend, service->backends, service->backend_count)
		if (settle_group(reader, service, backend))
			return -EINVAL;
	return 0;
}

static int settle_flow(struct reader *reader, const struct node *mapping,
		       struct service_config *service)
{
	static const char *const needless[] = { "shard_size", "when_shard_down" };

	FOR_EACH(key, needless, ARRAY_SIZE(needless))
		if (node_find(mapping, *key))
			return refuse(reader, node_find(mapping, *key),
				      "key: flow has no shards; remove %s, or choose another key",
				      *key);
	service->shard_size = 1;
	service->when_shard_down = SHARD_DOWN_REHASH;
	return 0;
}

/* Zones get equal load whatever their size, so the backends of a small one can be swamped. */
static int check_zones(struct reader *reader, const struct service_config *service,
		       const struct fleet *fleet)
{
	if (service->allow_uneven_zones)
		return 0;
	FOR_EACH(zone, fleet->zones, fleet->zone_count) {
		const struct backend_config *backend =
			&service->backends[fleet->backends[zone->first]];
		double load = fleet_zone_load(fleet, zone, service->shard_size);

		if (load > ZONE_LOAD_MAX + 1e-9)
			return refuse(
				reader, PLACE_OF(backend),
				"zones get equal load, so the backends of zone \"%s\" would carry %.2f times their share; "
				"even out the zones, or set allow_uneven_zones: true",
				backend->zone, load);
	}
	return 0;
}

static int check_fleet(struct reader *reader, const struct node *mapping,
		       const struct service_config *service)
{
	const struct node *size = node_find(mapping, "shard_size");
	struct fleet fleet;
	int err;

	if (!service->shard_size)
		return refuse(
			reader, mapping,
			"shard_size is missing; add the number of backends for each tenant, or use key: flow");
	fleet_init(&fleet, &reader->config->secret, service, NULL);
	if (!fleet.count)
		err = refuse(reader, node_find(mapping, "backends"), "every backend has weight 0");
	else if (service->shard_size > fleet.count)
		err = refuse(reader, size, "shard_size is %u, but it has %zu backend%s%s",
			     service->shard_size, fleet.count, fleet.count == 1 ? "" : "s",
			     fleet.count < service->backend_count ? " with a weight above 0" : "");
	else
		err = check_zones(reader, service, &fleet);
	fleet_free(&fleet);
	return err;
}

int settle_shards(struct reader *reader, const struct node *mapping, struct service_config *service)
{
	int err = 0;

	if (service_has_groups(service)) {
		err = settle_groups(reader, mapping, service);
	} else {
		if (service->key == KEY_FLOW)
			err = settle_flow(reader, mapping, service);
		err = err ?: check_fleet(reader, mapping, service);
	}
	reader->member_count += (size_t)service->row_count * service->shard_size;
	if (!err && reader->member_count > MEMBERS_MAX)
		return refuse(reader, mapping,
			      "rows times shard_size passes %d over all services; set fewer rows",
			      MEMBERS_MAX);
	return err;
}
