/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/*
 * The balancer: a list of stages, and one exit that counts the outcome and chooses the action.
 *
 * The list is compiled once for each lane. The quick lanes take the packets that need no more than
 * hashing, and so keep their values in registers. What they defer, the careful lane starts afresh.
 */
#include "maps.h"

#include "choose.h"
#include "encapsulate.h"
#include "riffle/stage/parse.h"
#include "riffle/stage/service.h"
#include "too_big.h"

static __always_inline enum outcome balance(struct packet *packet, const bool ipv6,
					    const enum lane lane)
{
	enum outcome outcome = parse(packet, ipv6);
	const struct service *service;
	const struct backend *backend;
	__u64 hash;

	if (outcome != CONTINUE)
		return outcome;
	packet->service = find_service(&packet->flow);
	if (unlikely(packet->service == NO_SERVICE ||
		     !(service = LOOKUP(services, packet->service))))
		return OUTCOME_NOT_OURS;
	outcome = validate(packet);
	if (outcome != CONTINUE)
		return outcome;
	hash = flow_hash(&settings.flow_key, &packet->flow);
	outcome = lane == LANE_CAREFUL ? choose_carefully(packet, service, hash, &backend)
				       : choose_quickly(packet, service, hash, &backend, lane);
	if (unlikely(outcome != CONTINUE))
		return outcome;
	if (lane == LANE_CAREFUL && packet->ip_bytes > backend->largest_packet_bytes)
		return refuse_too_big(packet->context, ipv6, backend->largest_packet_bytes);
	return encapsulate(packet, backend, hash >> 32);
}

static __always_inline int receive(struct xdp_md *context, const enum lane lane)
{
	struct packet packet = packet_of(context);

	if (likely(ethertype_of(&packet) == bpf_htons(ETH_P_IP)))
		return finish(&packet, balance(&packet, false, lane));
	if (likely(ethertype_of(&packet) == bpf_htons(ETH_P_IPV6)))
		return finish(&packet, balance(&packet, true, lane));
	return finish(&packet, OUTCOME_NOT_OURS);
}

SLOW_PATH int receive_carefully(struct xdp_md *context)
{
	hold_records();
	return receive(context, LANE_CAREFUL);
}

SEC("xdp")
int riffle(struct xdp_md *context)
{
	int action;

	if (settings.keys & CONTENT_PARTS)
		action = receive(context, LANE_DATAGRAMS);
	else if (settings.has_searches || settings.has_limits)
		action = receive(context, LANE_FEATURES);
	else
		action = receive(context, LANE_PLAIN);

	return likely(action != DEFER) ? action : receive_carefully(context);
}

char LICENSE[] SEC("license") = "Dual BSD/GPL";
