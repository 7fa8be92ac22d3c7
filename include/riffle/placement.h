/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* The key, row and pick stages put together: where each mapping of a service sends a flow. */
#pragma once

#include "riffle/stage/key.h"
#include "riffle/stage/pick.h"
#include "riffle/stage/row.h"

static __always_inline const struct layout *layout_of(const struct service *service, __u64 index)
{
	/* The barriers keep the checked register as the one used, and used after the check. */
	asm("" : "+r"(index));
	if (index >= LAYOUTS)
		return NULL;
	asm volatile("" : "+r"(index));
	return &service->layouts[index];
}

static __always_inline bool is_marked(__u64 hash_of_flow)
{
	const __u64 *word = LOOKUP(pin_marks, mark_word(hash_of_flow));

	return word && *word >> mark_bit(hash_of_flow) & 1;
}

static __always_inline int preferred_in(const struct service *service, const struct layout *layout,
					const struct flow *flow, __u64 tenant_hash,
					__u64 hash_of_flow, const bool listed, __u64 *id)
{
	struct tenant tenant = { tenant_hash };

	if (unlikely(!layout || !find_shard(service, layout, flow, listed, &tenant) ||
		     tenant.keyless))
		return NO_BACKEND;
	*id = tenant_id(&tenant);
	return (int)preferred_member(layout, tenant.shard, hash_of_flow);
}

/*
 * The fast path. Returns the flow's backend if every mapping agrees on its preferred member and it
 * has no pin, as is so for nearly every packet. Otherwise returns NULL.
 */
static __always_inline const struct backend *settled_backend(const struct service *service,
							     const struct flow *flow,
							     __u64 hash_of_flow, const bool listed,
							     __u32 *slot, __u64 *id)
{
	__u64 tenant_hash = hash_tenant(service, flow, hash_of_flow);
	const struct backend *backend;
	union phase phase;

	*slot = preferred_in(service, service->layouts, flow, tenant_hash, hash_of_flow, listed,
			     id);
	backend = LOOKUP(backends, *slot);
	phase = phase_of(service);
	if (unlikely(!backend || ~backend->serving & phase.views))
		return NULL;
	if (likely(!phase.may_have_pins))
		return backend;
	if (backend->mark && is_marked(hash_of_flow))
		return NULL;
	/* Three layouts at once take two reloads far apart, and are left to the slow path. */
	if (phase.settling.layout && phase.settling.layout != phase.home.layout)
		return NULL;
	if (phase.home.layout &&
	    preferred_in(service, layout_of(service, phase.home.layout), flow, tenant_hash,
			 hash_of_flow, listed, &(__u64){ 0 }) != (int)*slot)
		return NULL;
	return backend;
}

SLOW_PATH int map_flow(__u32 service_id, const struct flow *flow, __u64 hash_of_flow,
		       __u32 layout_index, __u32 packed_criteria)
{
	const struct service *service = LOOKUP(services, service_id);
	const struct layout *layout = service ? layout_of(service, layout_index) : NULL;
	struct tenant tenant = { 0 };

	if (!layout || !flow)
		return NO_BACKEND;
	tenant.hash = hash_tenant(service, flow, hash_of_flow);
	if (!find_shard(service, layout, flow, settings.has_searches, &tenant))
		return DROPPED_AS_UNLISTED;
	return (int)pick(service, layout, &tenant, hash_of_flow,
			 (union criteria){ .word = packed_criteria });
}

/* All that a flow's headers say of its tenant, by the current layout. It takes no row. */
static __always_inline void identify_flow(const struct service *service, const struct flow *flow,
					  __u64 hash_of_flow, struct tenant *tenant)
{
	tenant->hash = hash_tenant(service, flow, hash_of_flow);
	if (settings.has_searches && !falls_back_on_source(service, flow))
		search_directories(service, service->layouts, flow, tenant);
}

/* The same, and its shard too unless there is a datagram's content still to read. */
SLOW_PATH int identify(__u32 service_id, const struct flow *flow, __u64 hash_of_flow,
		       struct tenant *tenant)
{
	const struct service *service = LOOKUP(services, service_id);

	if (!service || !flow || !tenant)
		return 0;
	*tenant = (struct tenant){ 0 };
	if (!is_keyed_by_content(service, flow) || service->parts & ~CONTENT_PARTS)
		identify_flow(service, flow, hash_of_flow, tenant);
	if (!is_keyed_by_content(service, flow))
		complete_shard(service->layouts,
			       falls_back_on_source(service, flow) ? UNLISTED_HASH
								   : service->layouts->unlisted,
			       tenant);
	return 0;
}

static __always_inline int map_by(__u32 service_id, const struct flow *flow, __u64 hash_of_flow,
				  struct mapping mapping, bool avoids_failed)
{
	union criteria criteria = { .word = 0 };

	criteria.view = mapping.view;
	criteria.level = LEVEL_SERVING;
	criteria.avoids_failed = avoids_failed;
	return map_flow(service_id, flow, hash_of_flow, mapping.layout, criteria.word);
}

static __always_inline struct placement place(__u32 service_id, union phase phase,
					      const struct flow *flow, __u64 hash_of_flow)
{
	const struct pin_trouble *trouble = LOOKUP(pin_troubles, service_id);
	bool abandons_failed = trouble && trouble->abandons_failed;
	struct placement placement;

	placement.next = map_by(service_id, flow, hash_of_flow, next_mapping(phase), false);
	placement.settling =
		mapping_equal(phase.settling, next_mapping(phase))
			? placement.next
			: map_by(service_id, flow, hash_of_flow, phase.settling, false);
	placement.home =
		mapping_equal(phase.home, phase.settling) && !abandons_failed
			? placement.settling
			: map_by(service_id, flow, hash_of_flow, phase.home, abandons_failed);
	return placement;
}

static __always_inline bool has_failed(int slot)
{
	const struct backend *backend = LOOKUP(backends, (__u32)slot);

	return slot <= NO_BACKEND || !backend || backend->failed;
}

/* UDP has no SYN. Its flows stay home until they settle, but leave a failed backend at once. */
static __always_inline bool is_free_to_move(const struct flow *flow, bool is_syn, int slot)
{
	return is_syn || slot <= NO_BACKEND || (flow->protocol == IPPROTO_UDP && has_failed(slot));
}

/* A new shard whose members have had no verdict yet leaves new flows with the old one. */
static __always_inline int backend_for_new_flow(struct placement placement)
{
	const struct backend *home = LOOKUP(backends, (__u32)placement.home);

	if (placement.next == NO_BACKEND && !has_failed(placement.home) && home && !home->drained)
		return placement.home;
	return placement.next;
}
