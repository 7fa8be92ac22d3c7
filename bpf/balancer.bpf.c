// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
/* The balancer: a list of stages, and one exit that counts the outcome and chooses the action. */
#include "maps.h"

#include "encapsulate.h"
#include "parse.h"
#include "riffle/stage/key.h"
#include "riffle/stage/pick.h"
#include "riffle/stage/service.h"
#include "too_big.h"

static __always_inline enum outcome balance(struct packet *packet, const bool ipv6)
{
	enum outcome outcome = parse(packet, ipv6);
	const struct service *service;
	const struct backend *backend;
	__u64 hash;

	if (outcome != CONTINUE)
		return outcome;
	packet->service = find_service(&packet->flow);
	if (packet->service == NO_SERVICE || !(service = LOOKUP(services, packet->service)))
		return OUTCOME_NOT_OURS;
	if (packet->defect != CONTINUE)
		return packet->defect;
	hash = flow_hash(&settings.flow_key, &packet->flow);
	backend = pick(service, hash_tenant(service, &packet->flow, hash), hash, &packet->backend);
	if (!backend)
		return OUTCOME_SHARD_DOWN;
	if (packet->ip_bytes > backend->largest_packet_bytes)
		return refuse_too_big(packet->context, ipv6, backend->largest_packet_bytes);
	return encapsulate(packet, backend, hash);
}

static __always_inline enum xdp_action finish(const struct packet *packet, enum outcome outcome)
{
	struct outcome_counts *counts;
	struct count *count = NULL;

	if (outcome == OUTCOME_FORWARDED)
		count = LOOKUP(backend_counts, packet->backend);
	else if ((counts = LOOKUP(outcome_counts, packet->service)))
		count = OUTCOME_IN(counts, (__u32)outcome % OUTCOMES_MAX);
	if (count) {
		count->packets++;
		count->bytes += packet->frame_bytes;
	}
#define X(constant, name, action) \
	if (outcome == OUTCOME_##constant) \
		return action;
	OUTCOMES(X)
#undef X
	return XDP_ABORTED;
}

SEC("xdp")
int riffle(struct xdp_md *context)
{
	const struct ethhdr *ethernet = frame_start(context);
	struct packet packet = { context,
				 .frame_bytes = frame_end(context) - frame_start(context) };

	if ((void *)(ethernet + 1) <= frame_end(context)) {
		if (ethernet->h_proto == bpf_htons(ETH_P_IP))
			return finish(&packet, balance(&packet, false));
		if (ethernet->h_proto == bpf_htons(ETH_P_IPV6))
			return finish(&packet, balance(&packet, true));
	}
	hold_records();
	return finish(&packet, OUTCOME_NOT_OURS);
}

char LICENSE[] SEC("license") = "Dual BSD/GPL";
