/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* A cache of what the kernel says about one interface: its link, routes and neighbours. */
#pragma once

#include "base/netlink.h"

struct route {
	union address destination;
	union address next_hop; /* the gateway, or the destination itself */
	union address source;
	unsigned int type; /* RTN_UNICAST if it is usable */
	unsigned int ifindex;
	unsigned int mtu; /* 0 if the route sets none */
	bool has_gateway;
};

struct neighbour {
	union address address;
	__u8 mac[ETH_ALEN];
	__u16 state; /* NUD_* */
	bool has_mac;
	bool used;
};

struct routes;

int routes_open(unsigned int ifindex, struct routes **routes, struct error *error);
void routes_close(struct routes *routes);

/* Reads the link and the neighbours again. Routes stay cached until they are forgotten. */
int routes_refresh(struct routes *routes);
void routes_forget(struct routes *routes);

const struct link *routes_link(const struct routes *routes);

/* NULL if this host could not ask, which says nothing about the destination. */
const struct route *routes_to(struct routes *routes, const union address *destination);

/* Returns what is known now, and has the kernel resolve or confirm the entry if it needs that. */
const struct neighbour *routes_use_neighbour(struct routes *routes, const union address *address);
