/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* Stage: from a frame to a flow. It changes nothing, since the packet may be the host's. */
#pragma once

#include <linux/tcp.h>
#include <linux/udp.h>

#include "packet.h"

static __always_inline enum outcome parse_transport(struct packet *packet, const void *transport,
						    __u32 ip_header_bytes)
{
	const struct udphdr *ports = transport; /* TCP has them in the same place */
	__u32 least = packet->flow.protocol == IPPROTO_TCP ? sizeof(struct tcphdr)
							   : sizeof(struct udphdr);

	if ((void *)&ports->len > frame_end(packet->context))
		return OUTCOME_NOT_OURS;
	packet->flow.source_port = ports->source;
	packet->flow.destination_port = ports->dest;
	if (packet->ip_bytes < ip_header_bytes + least ||
	    packet->ip_bytes + ETH_HLEN > packet->frame_bytes)
		packet->defect = OUTCOME_MALFORMED;
	return CONTINUE;
}

static __always_inline enum outcome parse_ipv4(struct packet *packet)
{
	const struct iphdr *ip = frame_start(packet->context) + ETH_HLEN;

	if ((void *)(ip + 1) > frame_end(packet->context) || ip->version != 4 || ip->ihl < 5)
		return OUTCOME_NOT_OURS;
	if (ip->frag_off & bpf_htons(IPV4_FRAGMENT_OFFSET))
		return OUTCOME_NOT_OURS;
	if (ip->frag_off & bpf_htons(IPV4_MORE_FRAGMENTS))
		packet->defect = OUTCOME_FRAGMENT;
	packet->flow.source.words[3] = ip->saddr;
	packet->flow.destination.words[3] = ip->daddr;
	packet->flow.protocol = ip->protocol;
	packet->ip_bytes = bpf_ntohs(ip->tot_len);
	return parse_transport(packet, (void *)ip + ip->ihl * 4L, ip->ihl * 4);
}

static __always_inline enum outcome parse_ipv6(struct packet *packet)
{
	const struct ipv6hdr *ip = frame_start(packet->context) + ETH_HLEN;

	if ((void *)(ip + 1) > frame_end(packet->context) || ip->version != 6)
		return OUTCOME_NOT_OURS;
	copy_words(&packet->flow.source, &ip->saddr, sizeof(ip->saddr));
	copy_words(&packet->flow.destination, &ip->daddr, sizeof(ip->daddr));
	packet->flow.protocol = ip->nexthdr;
	packet->ip_bytes = bpf_ntohs(ip->payload_len) + sizeof(*ip);
	return parse_transport(packet, ip + 1, sizeof(*ip));
}

static __always_inline enum outcome parse(struct packet *packet, const bool ipv6)
{
	packet->flow.ipv6 = ipv6;
	packet->defect = CONTINUE;
	return ipv6 ? parse_ipv6(packet) : parse_ipv4(packet);
}
