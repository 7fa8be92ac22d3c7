/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* The counters. A forwarded packet is counted once, under its backend. */
#pragma once

#include "maps.h"
#include "packet.h"

static __always_inline struct count *counter_of(const struct packet *packet, enum outcome outcome)
{
	struct outcome_counts *counts;

	if (likely(outcome == OUTCOME_FORWARDED))
		return bpf_map_lookup_elem(&backend_counts, &(__u32){ packet->backend });
	counts = bpf_map_lookup_elem(
		&outcome_counts,
		&(__u32){ outcome == OUTCOME_NOT_OURS ? NO_SERVICE : packet->service });
	if (!counts)
		return NULL;
	asm volatile("" : "+r"(counts)); /* the verifier wants the check before the addition */
	return OUTCOME_IN(counts, (__u32)outcome % OUTCOMES_MAX);
}

static __always_inline void count_keyless(const struct packet *packet)
{
	struct outcome_counts *counts =
		bpf_map_lookup_elem(&outcome_counts, &(__u32){ packet->service });

	if (counts)
		count_packet(&counts->no_key, packet->frame_bytes);
}

/* The one exit. Returns an XDP action, or DEFER. */
static __always_inline int finish(const struct packet *packet, enum outcome outcome)
{
	struct count *counter = packet->counter;

	if (unlikely(outcome != OUTCOME_FORWARDED && outcome != OUTCOME_RATE_LIMITED)) {
		if (outcome == DEFER)
			return DEFER;
		counter = counter_of(packet, outcome);
	}
	if (likely(counter))
		count_packet(counter, packet->frame_bytes);
	return outcome_action(outcome);
}
