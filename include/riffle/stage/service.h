/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/*
 * Stage: from a flow to its service.
 *
 * The stages in this folder make the decision, and are compiled both into the XDP program and into
 * `riffle explain`. The includer supplies `settings`, LOOKUP(table, index), SLOW_PATH, SCRATCH(),
 * FORGET(number), and the type FRAME with frame_start and frame_end.
 */
#pragma once

#include "riffle/listener.h"

static __always_inline __u32 find_listener(const struct flow *flow, __be16 port)
{
	__u64 place = listener_place(&settings, flow, port);
	const struct listener *listener = LOOKUP(listeners, place);

	for (__u32 probe = 1; likely(listener); probe++) {
		if (likely(listener_matches(listener, flow, port)))
			return listener->service;
		if (!listener->tag || probe == LISTENER_PROBES)
			break;
		listener = LOOKUP(listeners, place + probe);
	}
	return NO_SERVICE;
}

static __always_inline __u32 find_service(const struct flow *flow)
{
	__u32 service = find_listener(flow, flow->destination_port);

	if (unlikely(service == NO_SERVICE) && settings.has_all_ports_listener)
		return find_listener(flow, 0);
	return service;
}

/* Some service that has the flow's destination as an address. */
static __always_inline __u32 find_service_at(const struct flow *flow)
{
	return find_listener(&(struct flow){ .destination = flow->destination,
					     .protocol = PROTOCOL_OF_ADDRESS,
					     .ipv6 = flow->ipv6 },
			     0) %
	       SERVICE_OF_ADDRESS;
}
