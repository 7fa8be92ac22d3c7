/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* The checks that the examinations of balancers and backends are made of. */
#pragma once

#include "agent/routes.h"
#include "doctor/doctor.h"

struct tunnel_room {
	unsigned int mtu;
	unsigned int header_bytes;
	bool carries_ipv6;
};

void check_link(json_t *findings, const struct interface *interface, const struct link *link);

/* Returns the MTU that the tunnel should have, or 0 if it has room. */
unsigned int check_room(json_t *findings, const char *subject, const struct tunnel_room *room);
void check_link_room(json_t *findings, const struct interface *interface,
		     const struct tunnel_room *room);

void check_driver_mode(json_t *findings, const struct interface *interface);
void check_offloads(json_t *findings, const struct interface *interface, bool keys_on_vlan);
int check_next_hops(json_t *findings, const struct interface *interface, struct routes *routes,
		    const struct config *config, struct error *error);
