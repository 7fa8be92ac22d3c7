/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* One type for IPv4 and IPv6 addresses, in BPF and in user space. */
#pragma once

#include <stdbool.h>
#include <linux/types.h>
#include <bpf/bpf_endian.h>

#include "riffle/compiler.h"

/* IPv4 is held in its mapped form, ::ffff:a.b.c.d. */
union address {
	__u8 bytes[16];
	__be32 words[4];
	__be64 halves[2];
};
_Static_assert(sizeof(union address) == 16, "part of the map format");

static __always_inline union address address_from_ipv4(__be32 ipv4)
{
	return (union address){ .words = { 0, 0, bpf_htonl(0xffff), ipv4 } };
}

static __always_inline bool address_is_ipv4(const union address *address)
{
	return !address->halves[0] && address->words[2] == bpf_htonl(0xffff);
}

static __always_inline bool address_equal(const union address *a, const union address *b)
{
	return a->halves[1] == b->halves[1] && a->halves[0] == b->halves[0];
}

static __always_inline bool address_is_unicast(const union address *address)
{
	if (address_is_ipv4(address))
		return address->words[3] && address->bytes[12] < 224;
	return (address->halves[0] || address->halves[1]) && address->bytes[0] != 0xff;
}
