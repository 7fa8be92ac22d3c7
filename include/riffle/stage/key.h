/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* Stage: from a flow to the hash of its tenant. */
#pragma once

#include "riffle/flow.h"
#include "riffle/tables.h"

static __always_inline __u64 hash_ipv6(__u64 high, __u64 low)
{
	return hash_word(&settings.tenant_key, high ^ hash_mix(settings.tenant_key.last, low));
}

static __always_inline __u64 hash_address(const struct service *service,
					  const union address *address, bool ipv6)
{
	if (!ipv6)
		return hash_word(&settings.tenant_key,
				 bpf_ntohl(address->words[3]) & service->ipv4_mask);
	return hash_ipv6(bpf_be64_to_cpu(address->halves[0]) & service->ipv6_mask[0],
			 bpf_be64_to_cpu(address->halves[1]) & service->ipv6_mask[1]);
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
			&flow->source, flow->ipv6);
	if (service->key == KEY_SOURCE)
		return hash_address(service, &flow->source, flow->ipv6);
	if (service->key == KEY_DESTINATION)
		return hash_address(service, &flow->destination, flow->ipv6);
	if (service->key == KEY_PORT)
		return hash_word(&settings.tenant_key, bpf_ntohs(flow->destination_port));
	return hash_word(&settings.tenant_key, hash_of_flow);
}
