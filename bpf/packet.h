/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* The packet in hand, and ways to write to it. */
#pragma once

#include <linux/bpf.h>
#include <linux/in.h>

#include "riffle/flow.h"
#include "riffle/tables.h"

enum {
	IPV4_DONT_FRAGMENT = 0x4000,
	IPV4_MORE_FRAGMENTS = 0x2000,
	IPV4_FRAGMENT_OFFSET = 0x1fff
};

/* A constant in each copy of the stages. */
enum lane {
	LANE_PLAIN,    /* quick, for a configuration that uses no optional feature */
	LANE_FEATURES, /* quick, for the others */
	LANE_CAREFUL,
};

#define has_listed_tenants(lane) ((lane) != LANE_PLAIN && settings.has_listed_tenants)

struct packet {
	struct xdp_md *context;
	void *ip, *transport, *end; /* valid until the frame is resized */
	struct flow flow;
	__u32 frame_bytes;
	__u32 ip_bytes;
	__u32 service;
	__u32 backend;
};

static __always_inline void *frame_start(const struct xdp_md *context)
{
	return (void *)(long)context->data;
}

static __always_inline void *frame_end(const struct xdp_md *context)
{
	return (void *)(long)context->data_end;
}

static __always_inline struct packet packet_of(struct xdp_md *context)
{
	return (struct packet){ context, frame_start(context) + ETH_HLEN, .end = frame_end(context),
				.frame_bytes = frame_end(context) - frame_start(context) };
}

/* 0 if the frame is too short to have one. */
static __always_inline __be16 ethertype_of(const struct packet *packet)
{
	return likely(packet->ip <= packet->end) ? ((const __be16 *)packet->ip)[-1] : 0;
}

typedef __u64 __attribute__((may_alias)) wide_word;
typedef __u32 __attribute__((may_alias)) narrow_word;

/* For multiples of 4. memcpy would move single bytes, since it cannot know a header's alignment. */
static __always_inline void copy_words(void *to, const void *from, const __u32 size)
{
#pragma unroll
	for (__u32 at = 0; at + 8 <= size; at += 8)
		*(wide_word *)(to + at) = *(const wide_word *)(from + at);
	if (size % 8)
		*(narrow_word *)(to + size - 4) = *(const narrow_word *)(from + size - 4);
}
