/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* Follows the kernel's routes and neighbours, and keeps each backend's headers in step. */
#pragma once

#include <event2/event.h>

#include "datapath/tables.h"

struct next_hops;
struct route;

/* Whether the balancer on that interface can use the route, if its next hop answers. */
enum reach next_hops_judge_route(const struct route *route, bool tunnelled, unsigned int ifindex);

/* `on_change` is called when routes or neighbours may have changed; it calls next_hops_resolve. */
int next_hops_open(struct event_base *base, unsigned int ifindex, void (*on_change)(void *),
		   void *context, struct next_hops **next_hops, struct error *error);
void next_hops_close(struct next_hops *next_hops);

/* Sets every backend's reach and headers, and asks the kernel for the neighbours it lacks. */
int next_hops_resolve(struct next_hops *next_hops, struct tables *tables, struct error *error);

/* Calls `on_change` soon. */
void next_hops_recheck(struct next_hops *next_hops);

bool next_hops_link_is_up(const struct next_hops *next_hops);
