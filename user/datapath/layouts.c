// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
#include "datapath/layouts.h"

#include <string.h>

#include "base/memory.h"
#include "datapath/directories.h"

void layouts_begin(struct tables *tables)
{
	(void)TABLE_EXTEND(tables, directories, 1);
	(void)TABLE_EXTEND(tables, buckets, 1);
	(void)TABLE_EXTEND(tables, segments, 1);
}

static __u32 add_members(struct tables *tables, const struct service_plan *plan, bool wide)
{
	__u32 start = TABLE_EXTEND(tables, members, plan->member_count << wide);
	__u8 *at = tables->members + start;

	FOR_EACH(member, plan->members, plan->member_count) {
		*at++ = *member;
		if (wide)
			*at++ = *member >> 8;
	}
	return start;
}

struct layout layout_add(struct tables *tables, const struct service_config *service,
			 const struct service_plan *plan, const __u16 *slots)
{
	/* The slot after the last is empty, and pads the rows of smaller groups. */
	size_t slot_count = service->backend_count + service_has_groups(service);
	struct layout layout = { .slots_start = TABLE_EXTEND(tables, slots, slot_count),
				 .row_count = service->row_count,
				 .shard_size = service->shard_size,
				 .wide = slot_count > 256,
				 .when_shard_down = service->when_shard_down,
				 .drops_unlisted = service->unlisted == UNLISTED_DROP };

	memcpy(tables->slots + layout.slots_start, slots, service->backend_count * sizeof(*slots));
	layout.members_start = add_members(tables, plan, layout.wide);
	if (service->tenant_count)
		directories_add(tables, &layout, service, plan);
	tables->settings.has_listed_tenants |= layout.directories_start || layout.drops_unlisted;
	return layout;
}
