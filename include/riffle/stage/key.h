/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* Stage: from a flow to the hash of its tenant. */
#pragma once

#include "riffle/flow.h"
#include "riffle/tables.h"

/* An address or a port, as a number. Only an IPv6 address has a high half. */
struct number {
	__u64 high, low;
};

static __always_inline struct number number_of(union address address, bool ipv6)
{
	if (ipv6)
		return (struct number){ opaque(bpf_be64_to_cpu(address.halves[0])),
					opaque(bpf_be64_to_cpu(address.halves[1])) };
	return (struct number){ 0, opaque(bpf_ntohl(address.words[3])) };
}

static __always_inline struct number key_of(enum key_kind key, const struct flow *flow)
{
	if (likely(key == KEY_SOURCE))
		return number_of(flow->source, flow->ipv6);
	if (key == KEY_DESTINATION)
		return number_of(flow->destination, flow->ipv6);
	return (struct number){ 0, bpf_ntohs(flow->destination_port) };
}

static __always_inline __u64 hash_address(const struct service *service, struct number address,
					  bool ipv6)
{
	if (!ipv6)
		return hash_word(&settings.tenant_key, address.low & service->ipv4_mask);
	return hash_word(
		&settings.tenant_key,
		(address.high & service->ipv6_mask[0]) ^
			hash_mix(settings.tenant_key.last, address.low & service->ipv6_mask[1]));
}

static __always_inline __u64 hash_tenant(const struct service *service, const struct flow *flow,
					 __u64 hash_of_flow)
{
	/* With constant masks, the CPU can hash while it still waits for the service's entry. */
	if (likely(service->has_default_key))
		return hash_address(
			&(struct service){
				.ipv4_mask = ~0U,
				.ipv6_mask = { ~0ULL << (64 - IPV6_SOURCE_PREFIX_LENGTH) } },
			key_of(KEY_SOURCE, flow), flow->ipv6);
	if (service->key == KEY_FLOW)
		return hash_word(&settings.tenant_key, hash_of_flow);
	if (service->key == KEY_PORT)
		return hash_word(&settings.tenant_key, key_of(KEY_PORT, flow).low);
	return hash_address(service, key_of(service->key, flow), flow->ipv6);
}
