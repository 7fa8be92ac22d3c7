/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
#include "datapath/amendments.h"

#include <string.h>

#include "base/memory.h"
#include "datapath/entry_table.h"
#include "datapath/layouts.h"
#include "plan/growth.h"

static bool is_amended(const struct entries *entries, const struct tenant *tenant)
{
	FOR_EACH(entry, entries->all, entries->count)
		if ((entry->hash ^ tenant_id(tenant)) <= NAME_FLAGS)
			return true;
	return false;
}

/* A reload can change the shard that the extras were chosen for. */
static struct shard grow(struct tables *tables, __u32 id, const struct service_plan *plan,
			 struct shard shard, const struct amendment *amendment)
{
	__u16 members[SHARD_SIZE_MAX];

	memcpy(members, plan->members + shard.first, shard.size * sizeof(*members));
	FOR_EACH(extra, amendment->extras, amendment->extra_count)
		if (growth_fits(amendment->service, members, shard.size, *extra))
			members[shard.size++] = *extra;
	return layout_add_shard(tables, id, members, shard.size);
}

void amendments_add(struct tables *tables, __u32 id, const struct service_config *service,
		    const struct service_plan *plan, const struct history *history)
{
	struct entries entries = { 0 };

	FOR_EACH(amendment, history->amendments, history->amendment_count) {
		struct shard shard = { 0 };
		struct tenant tenant;

		if (amendment->service != service)
			continue;
		tenant = decide_tenant(tables, id, &amendment->question);
		if (!tenant.shard.size || is_amended(&entries, &tenant) ||
		    (amendment->kind == AMEND_GROW && amendment->listed != !!tenant.listed_start))
			continue;
		if (amendment->kind == AMEND_GROW)
			shard = grow(tables, id, plan, tenant.shard, amendment);
		else if (amendment->kind == AMEND_TO_SPARES)
			shard = tables->services[id].layouts->spares;
		entries_add(&entries, tenant_id(&tenant),
			    (struct name_entry){
				    amendment->kind == AMEND_GROW ? 0 : OVERRIDE_QUARANTINES,
				    shard.size, shard.first });
	}
	tables->services[id].layouts->overrides = entries_store(tables, &entries);
}
