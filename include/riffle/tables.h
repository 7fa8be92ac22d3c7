/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/*
 * The map format.
 *
 * A generation is one loaded program and tables of exactly the size that its configuration needs.
 * It goes live when the program is swapped, which is atomic. Only the counters pass from one
 * generation to the next, so service ids and backend slots keep their meaning across generations.
 *
 * Health changes too often for that. It lives in views: a view is one bit in every backend of a
 * service. The agent writes an unused view, and then switches the service to it with one store.
 */
#pragma once

#include <linux/if_ether.h>
#include <linux/ip.h>
#include <linux/ipv6.h>

#include "riffle/address.h"
#include "riffle/hash.h"
#include "riffle/outcome.h"

enum {
	MAP_FORMAT_VERSION = 1,

	/* Twice the configuration's limits, since old and new coexist during a change. */
	SERVICE_IDS = 2048,
	BACKEND_SLOTS = 32768,
	NO_SERVICE = 0,
	NO_BACKEND = 0,

	SHARD_SIZE_MAX = 64,
	LISTENER_PROBES = 4,
	POSITION_BITS = 12,
	TARGET_BITS = 25,
	VIEWS = 32,
	NAME_SIZE = 256,
	IPV6_SOURCE_PREFIX_LENGTH = 56,
};

/* X(name, type of an entry). */
#define TABLES(X) \
	X(listeners, struct listener) \
	X(services, struct service) \
	X(members, __u8) \
	X(slots, __u16) \
	X(directories, struct directory) \
	X(buckets, struct bucket) \
	X(segments, struct segment) \
	X(positions, struct positions) \
	X(backends, struct backend) \
	X(service_records, struct service_record) \
	X(backend_records, struct backend_record)

/* In entries. */
struct table_sizes {
#define X(name, entry) __u32 name;
	TABLES(X)
#undef X
};

/* Read-only once loaded, so the verifier removes the code for features that are off. */
struct program_settings {
	__u32 format_version;
	__u8 listener_shift;
	bool has_all_ports_listener;
	bool has_listed_tenants;
	__u8 padding;
	__u64 listener_multiplier;
	struct hash_key tenant_key;
	struct hash_key flow_key;
	struct table_sizes size; /* last, so that tables can be added */
};
_Static_assert(__builtin_offsetof(struct program_settings, size) == 48, "part of the map format");

/* An open-addressed table, built so that each listener is within LISTENER_PROBES of its place. */
struct listener {
	union address address;
	union {
		struct {
			__u8 protocol;
			bool ipv6;
			__be16 port; /* 0 for all ports */
		};
		__u32 tag; /* the three at once, and 0 in an empty entry */
	};
	__u32 service;
	__u64 padding;
};
_Static_assert(sizeof(struct listener) == 32, "part of the map format");

enum __attribute__((packed)) key_kind {
	KEY_SOURCE,
	KEY_DESTINATION,
	KEY_PORT,
	KEY_FLOW
};

enum __attribute__((packed)) when_shard_down {
	SHARD_DOWN_HOLD,
	SHARD_DOWN_DROP,
	SHARD_DOWN_REHASH
};

/*
 * A service's rows, then its listed tenants' shards, lie end to end in `members`. A member is an
 * index into the service's part of `slots`, and takes one byte where that is enough: reading it is
 * a packet's one likely cache miss.
 */
struct layout {
	__u32 members_start;
	__u32 slots_start;
	__u32 row_count;
	__u32 directories_start; /* that for narrow keys, then that for IPv6; 0 if no tenant is
				    listed */
	/* A short cut past the first word of IPv6, for the /32 that has the most tenants. */
	__u32 fullest_word;
	__u32 fullest_directory; /* from directories_start; 0 if there is none */
	__u8 shard_size;
	bool wide; /* members take two bytes, low byte first */
	enum when_shard_down when_shard_down;
	bool drops_unlisted;
};

struct service {
	__u8 view;
	enum key_kind key;
	__u16 id;
	__u32 ipv4_mask; /* the bits of an address that make the tenant, in host order */
	__u64 ipv6_mask[2];
	struct layout layout;
	bool has_default_key; /* source, by /32 and /56 */
	__u8 padding[11];
	__u16 last_resort[VIEWS]; /* some backend that serves in that view, or NO_BACKEND */
};
_Static_assert(sizeof(struct service) == 128, "part of the map format");

/*
 * Listed tenants are found 32 bits of the key at a time. A directory cuts the values of one word
 * into sorted segments, and spreads buckets evenly over the stretch where the cuts are. A bucket
 * names the few segments to search. A segment leads to a shard, or to a directory of the next word.
 */
struct directory {
	__u32 lowest; /* the start of bucket 1; bucket 0 has all that is below */
	__u32 buckets_start;
	__u32 segments_start;
	__u32 last_bucket : 24; /* it has all that is above too */
	__u32 shift : 8;	/* a bucket is 2^shift values wide */
};

struct bucket {
	__u32 steps : 5; /* it has 2^steps segments */
	__u32 first_segment : 27;
};

struct segment {
	__u32 first;
	__u32 shard_size : 7; /* 0 where the target is a directory, or is 0 for unlisted keys */
	__u32 target : TARGET_BITS; /* from the layout's start in `members` or `directories` */
};
_Static_assert(sizeof(struct directory) + sizeof(struct bucket) + sizeof(struct segment) == 28,
	       "part of the map format");

/*
 * Entry k - 1 maps the top bits of a flow's hash to a position in a shard of k. It is even, and
 * consistent: going from k to k + 1 only moves flows to the new position.
 */
struct positions {
	__u8 position[1 << POSITION_BITS];
};

/* All that a packet needs of its backend, in one cache line. */
struct backend {
	struct ethhdr ethernet; /* h_proto is the tunnel's, or 0 for l2 */
	__u16 largest_packet_bytes;
	__u32 serving; /* by view: takes new flows */
	__u32 holding; /* by view: would be serving, but for its check */
	/* Complete but for what varies by packet, which is 0, also in the checksum. */
	union {
		struct iphdr ipv4;
		struct ipv6hdr ipv6;
	} tunnel;
};
_Static_assert(sizeof(struct backend) == 64, "part of the map format");

/*
 * No packet reads the records. They hold what the agent knows, so that the next agent and bpftool
 * find it in the kernel. Counters are never reset: a record says what to add to the kernel's.
 */
struct service_record {
	char name[NAME_SIZE]; /* empty if the id is free */
	struct outcome_counts count_offsets;
	__u16 first_backend; /* its backends are chained in order of name */
	bool open;	     /* every backend has had its first verdict */
	__u8 padding[5];
};
_Static_assert(sizeof(struct service_record) == 776, "part of the map format");

enum __attribute__((packed)) health {
	HEALTH_CHECKING,
	HEALTH_UP,
	HEALTH_DOWN
};

enum __attribute__((packed)) reach {
	REACH_RESOLVING,
	REACH_OK,
	REACH_NO_ROUTE,
	REACH_OTHER_INTERFACE,
	REACH_OWN_HOST,
	REACH_NOT_ON_LINK,
	REACH_NO_SOURCE,
	REACH_NO_NEIGHBOUR,
};

struct backend_record {
	char name[NAME_SIZE];
	union address address;
	union address next_hop;
	struct count count_offset;
	__u16 service; /* NO_SERVICE if the slot is free */
	enum health health;
	enum reach reach;
	bool tunnelled;
	bool weightless;
	__u16 next_backend;
};
_Static_assert(sizeof(struct backend_record) == 312, "part of the map format");
