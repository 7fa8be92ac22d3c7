/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* Stage: from a packet of a service to its backend, by whichever of the other stages its key needs.
 */
#pragma once

#include "maps.h"
#include "packet.h"
#include "pin.h"
#include "riffle/stage/datagram.h"
#include "riffle/stage/parse.h"

static __always_inline const struct backend *
backend_of_datagram(struct packet *packet, const struct service *service, __u64 hash)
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
	packet->backend = preferred_of_tenant(service->layouts, &tenant, hash);
	backend = LOOKUP(backends, packet->backend);
	return likely(backend && !tenant.keyless &&
		      backend->serving >> (phase_of(service).next_view % VIEWS) & 1)
		       ? backend
		       : NULL;
}

static __always_inline void count_keyless(const struct packet *packet)
{
	struct outcome_counts *counts =
		bpf_map_lookup_elem(&outcome_counts, &(__u32){ packet->service });

	if (counts)
		count_packet(&counts->no_key, packet->frame_bytes);
}

/* Returns a slot, NO_BACKEND or DROPPED_AS_UNLISTED. */
static __always_inline int choose_carefully(const struct packet *packet,
					    const struct service *service, __u64 hash)
{
	bool by_content =
		     settings.keys & CONTENT_PARTS && is_keyed_by_content(service, &packet->flow),
	     kept = true;
	struct scratch *scratch = SCRATCH();

	if (!scratch)
		return NO_BACKEND;
	copy_words(&scratch->flow, &packet->flow, sizeof(scratch->flow));
	scratch->tenant = (struct tenant){ 0 };
	if (by_content ? service->parts & ~CONTENT_PARTS
		       : settings.keys & service->parts & PLACE_PARTS)
		identify(packet->service, &scratch->flow, hash, &scratch->tenant);
	if (by_content) {
		struct span_of_bytes payload = udp_payload(packet);

		kept = identify_datagram(packet->context, packet->service, payload.start,
					 payload.end, &scratch->tenant);
	}
	if (scratch->tenant.keyless)
		count_keyless(packet);
	if (!by_content)
		return steer(packet->service, &scratch->flow, hash, state_of(packet));
	return kept ? (int)pick_for_datagram(packet->service, &scratch->tenant, hash)
		    : DROPPED_AS_UNLISTED;
}

static __always_inline enum outcome choose_backend(struct packet *packet,
						   const struct service *service, __u64 hash,
						   const struct backend **backend,
						   const enum lane lane)
{
	if (lane != LANE_CAREFUL) {
		*backend = lane == LANE_DATAGRAMS && is_keyed_by_content(service, &packet->flow)
				   ? backend_of_datagram(packet, service, hash)
				   : settled_backend(service, &packet->flow, hash,
						     USES(has_directories, lane), &packet->backend);
		return likely(*backend) ? CONTINUE : DEFER;
	}
	packet->backend = choose_carefully(packet, service, hash);
	if ((int)packet->backend == DROPPED_AS_UNLISTED)
		return OUTCOME_UNLISTED;
	*backend = LOOKUP(backends, packet->backend);
	return *backend && (*backend)->largest_packet_bytes ? CONTINUE : OUTCOME_SHARD_DOWN;
}
