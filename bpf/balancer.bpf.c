// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
/* The balancer: a list of stages, and one exit that counts the outcome and chooses the action. */
#include "maps.h"

#include "encapsulate.h"
#include "parse.h"
#include "pin.h"
#include "riffle/stage/service.h"
#include "too_big.h"

/* The arguments are constants, so each kind of packet gets code with no other's in its way. */
static __always_inline enum outcome balance(struct packet *packet, const bool ipv6,
					    const bool listed)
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
	backend = settled_backend(service, &packet->flow, hash, listed, &packet->backend);
	if (unlikely(!backend)) {
		int slot = steer_packet(packet->context, packet->service, packet->backend);

		packet->backend = slot;
		if (slot <= NO_BACKEND || !(backend = LOOKUP(backends, packet->backend)) ||
		    !backend->largest_packet_bytes)
			return slot == DROPPED_AS_UNLISTED ? OUTCOME_UNLISTED : OUTCOME_SHARD_DOWN;
	}
	if (unlikely(packet->ip_bytes > backend->largest_packet_bytes))
		return refuse_too_big(packet->context, ipv6, backend->largest_packet_bytes);
	return encapsulate(packet, backend, hash >> 32);
}

static __always_inline void count(struct count *count, __u32 frame_bytes)
{
	if (likely(count)) {
		count->packets++;
		count->bytes += frame_bytes;
	}
}

static __always_inline enum xdp_action finish(const struct packet *packet, enum outcome outcome)
{
	struct outcome_counts *counts;

	if (likely(outcome == OUTCOME_FORWARDED))
		count(bpf_map_lookup_elem(&backend_counts, &(__u32){ packet->backend }),
		      packet->frame_bytes);
	else if ((counts = bpf_map_lookup_elem(
			  &outcome_counts,
			  &(__u32){ outcome == OUTCOME_NOT_OURS ? NO_SERVICE : packet->service })))
		count(OUTCOME_IN(counts, (__u32)outcome % OUTCOMES_MAX), packet->frame_bytes);
	return outcome_action(outcome);
}

static __always_inline enum xdp_action receive(struct xdp_md *context, const bool listed)
{
	struct packet packet = packet_of(context);

	if (likely(ethertype_of(&packet) == bpf_htons(ETH_P_IP)))
		return finish(&packet, balance(&packet, false, listed));
	if (likely(ethertype_of(&packet) == bpf_htons(ETH_P_IPV6)))
		return finish(&packet, balance(&packet, true, listed));
	hold_records();
	return finish(&packet, OUTCOME_NOT_OURS);
}

SEC("xdp")
int riffle(struct xdp_md *context)
{
	return settings.has_listed_tenants ? receive(context, true) : receive(context, false);
}

char LICENSE[] SEC("license") = "Dual BSD/GPL";
