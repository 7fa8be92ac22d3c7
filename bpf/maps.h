/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* The balancer's maps, and what the shared stages need in order to read them. */
#pragma once

#include <linux/bpf.h>
#include <bpf/bpf_helpers.h>

#include "riffle/tables.h"

const volatile struct program_settings settings SEC(".rodata.config");

/* Arrays, because the verifier inlines their lookups. The loader sets the sizes. */
#define X(name, entry) \
	struct { \
		__uint(type, BPF_MAP_TYPE_ARRAY); \
		__uint(map_flags, BPF_F_MMAPABLE); \
		__uint(max_entries, 1); \
		__type(key, __u32); \
		__type(value, entry); \
	} name SEC(".maps");
TABLES(X)
#undef X

/* By service id. A forwarded packet is counted once, under its backend. */
struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, SERVICE_IDS);
	__type(key, __u32);
	__type(value, struct outcome_counts);
} outcome_counts SEC(".maps");

/* By backend slot. */
struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, BACKEND_SLOTS);
	__type(key, __u32);
	__type(value, struct count);
} backend_counts SEC(".maps");

#define LOOKUP(table, index) \
	((typeof((table).value))bpf_map_lookup_elem(&(table), &(__u32){ index }))

/* A global function: out of the fast path's way, and verified once however often it is called. */
#define SLOW_PATH __attribute__((noinline))

/*
 * A map lives as long as a program names it, even in code that the verifier then removes. This
 * keeps the records in the kernel with no agent and no pin.
 */
static __always_inline void hold_records(void)
{
	if (!settings.format_version) {
		LOOKUP(service_records, 0);
		LOOKUP(backend_records, 0);
	}
}
