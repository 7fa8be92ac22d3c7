/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* Stage: address the packet to its backend, by its MAC alone or inside a tunnel header. */
#pragma once

#include <bpf/bpf_helpers.h>

#include "packet.h"
#include "riffle/checksum.h"

/* DSCP and ECN are copied outwards, which is the normal mode of RFC 6040. */
static __always_inline __u8 traffic_class(const void *inner, const bool ipv6)
{
	return ipv6 ? bpf_ntohs(*(const __be16 *)inner) >> 4 : ((const struct iphdr *)inner)->tos;
}

static __always_inline void finish_ipv4_tunnel(struct iphdr *outer, const struct backend *backend,
					       const struct packet *packet, __u32 entropy)
{
	const struct iphdr *inner = outer + 1;
	const bool ipv6 = packet->flow.ipv6;
	__u8 protocol = ipv6 ? IPPROTO_IPV6 : IPPROTO_IPIP, tos = traffic_class(inner, ipv6);
	__be16 length = bpf_htons(packet->ip_bytes + sizeof(*outer));
	/* All clients share the tunnel's addresses, so their own ids would collide more often. */
	__be16 id = ipv6 ? 0 : inner->id ^ entropy;
	__be16 flags = (ipv6 ? 0xffff : inner->frag_off) & bpf_htons(IPV4_DONT_FRAGMENT);
	__u32 sum = (__u16)~backend->tunnel.ipv4.check;

	copy_words(outer, &backend->tunnel, sizeof(*outer));
	outer->tos = tos;
	outer->tot_len = length;
	outer->id = id;
	outer->frag_off = flags;
	outer->protocol = protocol;
	outer->check = checksum_finish(sum + length + id + flags + bpf_htons(tos + protocol));
}

static __always_inline void finish_ipv6_tunnel(struct ipv6hdr *outer, const struct backend *backend,
					       const struct packet *packet, __u32 entropy)
{
	/* A label for each flow lets routers and the backend's NIC spread the tunnel (RFC 6438). */
	__u32 first_word =
		6 << 28 | traffic_class(outer + 1, packet->flow.ipv6) << 20 | (entropy & 0xfffff);

	copy_words(outer, &backend->tunnel, sizeof(*outer));
	*(narrow_word *)outer = bpf_htonl(first_word);
	outer->payload_len = bpf_htons(packet->ip_bytes);
	outer->nexthdr = packet->flow.ipv6 ? IPPROTO_IPV6 : IPPROTO_IPIP;
}

static __always_inline enum outcome tunnel(const struct packet *packet,
					   const struct backend *backend, __u32 entropy,
					   const bool over_ipv6)
{
	const int added = over_ipv6 ? sizeof(struct ipv6hdr) : sizeof(struct iphdr);
	struct ethhdr *ethernet;
	void *outer;

	if (unlikely(bpf_xdp_adjust_head(packet->context, (int)packet->tag_bytes - added)))
		return OUTCOME_NO_HEADROOM;
	ethernet = frame_start(packet->context);
	outer = ethernet + 1;
	if (unlikely(outer + added + sizeof(struct iphdr) > frame_end(packet->context)))
		return OUTCOME_MALFORMED;
	/* Whole words run two bytes into the tunnel header, which is written next. */
	copy_words(ethernet, &backend->ethernet, ETH_HLEN + 2);
	if (over_ipv6)
		finish_ipv6_tunnel(outer, backend, packet, entropy);
	else
		finish_ipv4_tunnel(outer, backend, packet, entropy);
	return OUTCOME_FORWARDED;
}

static __always_inline bool same_mac(const void *a, const void *b)
{
	return *(const narrow_word *)(a + 2) == *(const narrow_word *)(b + 2) &&
	       *(const __u16 *)a == *(const __u16 *)b;
}

static __always_inline enum outcome readdress(struct xdp_md *context, const struct backend *backend,
					      const __u32 tag_bytes)
{
	struct ethhdr *ethernet = frame_start(context);

	if (unlikely((void *)(ethernet + 1) > frame_end(context)))
		return OUTCOME_MALFORMED;
	/* Another balancer sent it and a switch flooded it. With no hop count, it would circle. */
	if (unlikely(same_mac(ethernet->h_dest, backend->ethernet.h_dest)))
		return OUTCOME_NOT_OURS;
	if (tag_bytes) {
		if (bpf_xdp_adjust_head(context, (int)tag_bytes))
			return OUTCOME_MALFORMED;
		ethernet = frame_start(context);
		if ((void *)(ethernet + 1) > frame_end(context))
			return OUTCOME_MALFORMED;
	}
	copy_words(ethernet, &backend->ethernet, 2 * ETH_ALEN);
	return OUTCOME_FORWARDED;
}

static __always_inline enum outcome encapsulate(const struct packet *packet,
						const struct backend *backend, __u32 entropy)
{
	/* Not as ethernet.h_proto, which is packed and would be read a byte at a time. */
	__be16 tunnel_type = ((const __be16 *)backend)[ETH_ALEN];

	if (tunnel_type == bpf_htons(packet->flow.ipv6 ? ETH_P_IPV6 : ETH_P_IP))
		return tunnel(packet, backend, entropy, packet->flow.ipv6);
	if (unlikely(tunnel_type))
		return tunnel(packet, backend, entropy, !packet->flow.ipv6);
	return readdress(packet->context, backend, packet->tag_bytes);
}
