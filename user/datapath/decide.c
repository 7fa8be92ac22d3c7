/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
#include "datapath/decide.h"

/* To the stages the tables are globals, as maps are in BPF. */
static _Thread_local const struct tables *current;

#define settings (current->settings)
#define LOOKUP(table, index) ((index) < current->size.table ? &current->table[index] : NULL)
#define SLOW_PATH static

#include "riffle/placement.h"
#include "riffle/stage/service.h"

__u32 decide_service(const struct tables *tables, const struct flow *flow)
{
	current = tables;
	return find_service(flow);
}

__u32 decide_preferred(const struct tables *tables, __u32 id, const struct flow *flow)
{
	const struct service *service = &tables->services[id];
	__u64 hash;

	current = tables;
	hash = flow_hash(&settings.flow_key, flow);
	return preferred_in(service, service->layouts, flow, hash_tenant(service, flow, hash), hash,
			    true);
}

struct placement decide_placement(const struct tables *tables, __u32 id, const struct flow *flow)
{
	current = tables;
	return place(id, phase_of(&tables->services[id]), flow,
		     flow_hash(&settings.flow_key, flow));
}

size_t decide_members(const struct tables *tables, const struct layout *layout, struct shard shard,
		      __u16 *slots)
{
	size_t count = 0;

	current = tables;
	for (__u32 position = 0; position < shard.size; position++) {
		slots[count] = member_at(layout, shard, position);
		count += slots[count] != NO_BACKEND;
	}
	return count;
}

struct decision decide(const struct tables *tables, __u32 id, const struct flow *flow, __u32 pinned)
{
	const struct service *service = &tables->services[id];
	const struct layout *layout = service->layouts;
	struct decision decision = { .row = -1, .placement = decide_placement(tables, id, flow) };
	__u64 hash = flow_hash(&settings.flow_key, flow);
	struct shard shard;

	decision.backend = pinned ? (int)pinned : decision.placement.home;
	if (is_free_to_move(flow, flow->protocol != IPPROTO_UDP, decision.backend))
		decision.backend = backend_for_new_flow(decision.placement);
	if (!find_shard(layout, service->key, flow, hash_tenant(service, flow, hash), true, &shard))
		return decision;
	if (shard.first / layout->shard_size < layout->row_count)
		decision.row = (int)(shard.first / layout->shard_size);
	decision.shard_size = decide_members(tables, layout, shard, decision.shard);
	decision.preferred = preferred_member(layout, shard, hash);
	return decision;
}
