/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/*
 * Stage: from a packet of a service to its backend, by way of its tenant and that tenant's limits.
 * A quick lane charges a limit only when nothing is left that could make it defer the packet.
 */
#pragma once

#include "count.h"
#include "limit.h"
#include "maps.h"
#include "packet.h"
#include "pin.h"
#include "riffle/stage/datagram.h"
#include "riffle/stage/parse.h"
#include "sample.h"

static __always_inline struct demand demand_of(const struct packet *packet)
{
	return (struct demand){ packet->frame_bytes, state_of(packet) == PIN_OPENING };
}

static __always_inline const struct backend *
backend_of_datagram(struct packet *packet, const struct service *service, __u64 hash, __u64 *id)
{
	struct span_of_bytes payload = udp_payload(packet);
	const struct backend *backend;
	struct tenant tenant = { 0 };

	if (unlikely(service->parts & ~CONTENT_PARTS))
		identify_flow(service, &packet->flow, hash, &tenant);
	find_datagram_shard(packet->context, service,
			    (struct text){ frame_start(packet->context), frame_end(packet->context),
					   payload.start, payload.end, .is_hasty = true },
			    &tenant);
	*id = tenant_id(&tenant);
	packet->backend = preferred_of_tenant(service->layouts, &tenant, hash);
	backend = LOOKUP(backends, packet->backend);
	return likely(backend && !tenant.keyless &&
		      backend->serving >> (phase_of(service).next_view % VIEWS) & 1)
		       ? backend
		       : NULL;
}

static __always_inline enum outcome choose_quickly(struct packet *packet,
						   const struct service *service, __u64 hash,
						   const struct backend **backend,
						   const enum lane lane)
{
	enum outcome outcome = OUTCOME_FORWARDED;
	struct heavy_bucket *bucket = NULL;
	__u64 id = 0, now = 0;
	__u32 dice;

	*backend = lane == LANE_DATAGRAMS && is_keyed_by_content(service, &packet->flow)
			   ? backend_of_datagram(packet, service, hash, &id)
			   : settled_backend(service, &packet->flow, hash, USES(has_searches, lane),
					     &packet->backend, &id);
	if (unlikely(!*backend || packet->ip_bytes > (*backend)->largest_packet_bytes))
		return DEFER;
	if (USES(has_limits, lane) && (bucket = bucket_of(heavy_key(packet->service, id)))) {
		now = now_ticks();
		if (is_over_limit(bucket, demand_of(packet), now))
			outcome = OUTCOME_RATE_LIMITED;
	}
	packet->counter = counter_of(packet, outcome);
	if (unlikely(!packet->counter))
		return DEFER;
	dice = dice_of(packet->counter);
	if (unlikely(dice < sampling_threshold() ||
		     (USES(has_limits, lane) && is_for_sketch(dice))))
		return DEFER;
	if (outcome != OUTCOME_FORWARDED)
		return outcome;
	if (bucket)
		charge(bucket, demand_of(packet), now);
	return CONTINUE;
}

static __always_inline void identify_packet(const struct packet *packet, struct scratch *scratch,
					    __u64 hash, bool by_content)
{
	identify(packet->service, &scratch->sample.flow, hash, &scratch->tenant);
	if (by_content) {
		struct span_of_bytes payload = udp_payload(packet);

		identify_datagram(packet->context, packet->service, payload.start, payload.end,
				  &scratch->tenant);
	}
	if (scratch->tenant.keyless)
		count_keyless(packet);
}

/* A quarantine takes open connections along, so it passes over the pins. */
static __always_inline enum outcome place_packet(struct packet *packet, struct scratch *scratch,
						 __u64 hash, bool by_content)
{
	const struct tenant *tenant = &scratch->tenant;
	const struct backend *backend;

	if (!by_content && !tenant->quarantined)
		packet->backend = steer(packet->service, scratch, hash, state_of(packet));
	else if (tenant->shard.size)
		packet->backend = pick_by_next(packet->service, tenant, hash);
	else
		return tenant->quarantined ? OUTCOME_QUARANTINED : OUTCOME_UNLISTED;
	if ((int)packet->backend == DROPPED_AS_UNLISTED)
		return OUTCOME_UNLISTED;
	backend = LOOKUP(backends, packet->backend);
	return backend && backend->largest_packet_bytes ? OUTCOME_FORWARDED : OUTCOME_SHARD_DOWN;
}

SLOW_PATH bool admit(__u32 service_id, __u64 id, __u32 bytes, bool opens)
{
	struct heavy_bucket *bucket = bucket_of(heavy_key(service_id, id));
	__u64 now = now_ticks();

	if (bucket && is_over_limit(bucket, (struct demand){ bytes, opens }, now))
		return false;
	if (bucket)
		charge(bucket, (struct demand){ bytes, opens }, now);
	return true;
}

static __always_inline enum outcome choose_carefully(struct packet *packet,
						     const struct service *service, __u64 hash,
						     const struct backend **backend)
{
	bool by_content =
		settings.keys & CONTENT_PARTS && is_keyed_by_content(service, &packet->flow);
	bool identifies = by_content || settings.has_limits || settings.has_overrides ||
			  settings.keys & PLACE_PARTS;
	struct demand demand = demand_of(packet);
	enum outcome outcome = OUTCOME_RATE_LIMITED;
	struct scratch *scratch = SCRATCH();
	__u32 dice, below;

	if (!scratch)
		return OUTCOME_SHARD_DOWN;
	copy_words(&scratch->sample.flow, &packet->flow, sizeof(packet->flow));
	scratch->tenant.quarantined = false;
	if (identifies)
		identify_packet(packet, scratch, hash, by_content);
	if (!settings.has_limits ||
	    admit(packet->service, tenant_id(&scratch->tenant), demand.bytes, demand.opens))
		outcome = place_packet(packet, scratch, hash, by_content);
	packet->counter = counter_of(packet, outcome);
	dice = packet->counter ? dice_of(packet->counter) : DICE_SIDES;
	below = sampling_threshold();
	if (settings.has_limits && is_for_sketch(dice))
		weigh_tenant(packet->service, tenant_id(&scratch->tenant), demand.bytes,
			     demand.opens);
	if (dice < below) {
		if (!identifies)
			identify(packet->service, &scratch->sample.flow, hash, &scratch->tenant);
		report_sample(packet->context, packet->service, below, demand.opens,
			      outcome != OUTCOME_FORWARDED);
	}
	*backend = LOOKUP(backends, packet->backend);
	if (outcome != OUTCOME_FORWARDED)
		return outcome;
	return *backend ? CONTINUE : OUTCOME_SHARD_DOWN;
}
