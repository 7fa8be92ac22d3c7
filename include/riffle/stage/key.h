/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* Stage: from a flow to the hash of its tenant. */
#pragma once

#include "riffle/flow.h"
#include "riffle/tables.h"

static __always_inline __u64 hash_address(const struct service *service,
					  const union address *address, bool ipv6)
{
	__u64 high, low;

	if (!ipv6)
		return hash_word(&settings.tenant_key,
				 bpf_ntohl(address->words[3]) & service->ipv4_mask);
	high = bpf_be64_to_cpu(address->halves[0]) & service->ipv6_mask[0];
	low = bpf_be64_to_cpu(address->halves[1]) & service->ipv6_mask[1];
	return hash_word(&settings.tenant_key, hash_mix(settings.tenant_key.last, low) ^ high);
}

static __always_inline __u64 hash_tenant(const struct service *service, const struct flow *flow,
					 __u64 hash_of_flow)
{
	if (__builtin_expect(service->key == KEY_SOURCE, 1))
		return hash_address(service, &flow->source, flow->ipv6);
	if (service->key == KEY_DESTINATION)
		return hash_address(service, &flow->destination, flow->ipv6);
	if (service->key == KEY_PORT)
		return hash_word(&settings.tenant_key, bpf_ntohs(flow->destination_port));
	return hash_word(&settings.tenant_key, hash_of_flow);
}
