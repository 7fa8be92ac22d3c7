/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/*
 * Gives a program an even stream of frames from many sources, one for each repetition of a test
 * run. The service must forward by l2, which changes nothing but the MAC addresses.
 */
#include <linux/bpf.h>
#include <linux/if_ether.h>
#include <linux/ip.h>
#include <bpf/bpf_endian.h>
#include <bpf/bpf_helpers.h>

enum {
	SPINS_MAX = 500
};

/* crowd.py has the same fields. */
struct crowd {
	__u64 random, due_ns, gap_ns;
	__u32 first_source, loud_sources, quiet_sources, loud_percent;
	__u8 macs[2 * ETH_ALEN];
	__u32 padding;
} crowd;

struct {
	__uint(type, BPF_MAP_TYPE_PROG_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, __u32);
} subject SEC(".maps");

static __always_inline __u32 random_below(__u64 bound)
{
	crowd.random = crowd.random * 6364136223846793005ULL + 1442695040888963407ULL;
	return (crowd.random >> 32) * bound >> 32;
}

static __always_inline __u32 next_source(void)
{
	return crowd.first_source +
	       (random_below(100) < crowd.loud_percent
			? random_below(crowd.loud_sources)
			: crowd.loud_sources + random_below(crowd.quiet_sources));
}

SEC("xdp")
int send(struct xdp_md *context)
{
	struct ethhdr *ethernet = (void *)(long)context->data;
	struct iphdr *ip = (void *)(ethernet + 1);
	__be16 *source_port = (void *)(ip + 1);

	if ((void *)(source_port + 1) > (void *)(long)context->data_end)
		return XDP_ABORTED;
	__builtin_memcpy(ethernet, crowd.macs, sizeof(crowd.macs));
	ip->saddr = bpf_htonl(next_source());
	*source_port = bpf_htons(1024 + random_below(60000));
	crowd.due_ns = (crowd.due_ns ?: bpf_ktime_get_ns()) + crowd.gap_ns;
	for (int spin = 0; spin < SPINS_MAX; spin++)
		if (bpf_ktime_get_ns() >= crowd.due_ns)
			break;
	bpf_tail_call_static(context, &subject, 0);
	return XDP_ABORTED;
}
