// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
#include "datapath/decide.h"

/* To the stages the tables are globals, as maps are in BPF. */
static _Thread_local const struct tables *current;

#define settings (current->settings)
#define LOOKUP(table, index) ((index) < current->size.table ? &current->table[index] : NULL)
#define SLOW_PATH static

#include "riffle/stage/key.h"
#include "riffle/stage/pick.h"
#include "riffle/stage/row.h"
#include "riffle/stage/service.h"

__u32 decide_service(const struct tables *tables, const struct flow *flow)
{
	current = tables;
	return find_service(flow);
}

struct decision decide(const struct tables *tables, __u32 id, const struct flow *flow)
{
	const struct service *service = &tables->services[id];
	struct decision decision = { 0 };
	__u64 hash, tenant_hash;
	struct shard shard;

	current = tables;
	hash = flow_hash(&settings.flow_key, flow);
	tenant_hash = hash_tenant(service, flow, hash);
	if (!find_shard(&service->layout, service->key, flow, tenant_hash, true, &shard))
		return (struct decision){ .row = -1, .unlisted_and_dropped = true };
	decision.row = (int)(shard.first / service->layout.shard_size);
	if (decision.row >= (int)service->layout.row_count)
		decision.row = -1;
	for (__u32 position = 0; position < shard.size; position++) {
		__u32 slot = member_at(&service->layout, shard, position);

		if (slot != NO_BACKEND)
			decision.shard[decision.shard_size++] = slot;
	}
	decision.preferred = preferred_member(&service->layout, shard, hash);
	pick(service, shard, tenant_hash, hash, &decision.backend);
	return decision;
}
