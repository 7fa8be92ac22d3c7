// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
/*
 * XDP traffic bypasses the kernel's neighbour table, so the kernel would let our entries go stale
 * and never notice a new MAC. Marking an entry as used starts the usual confirmation, and leaves
 * nothing behind that would need removing.
 */
#include "agent/next_hops.h"

#include <linux/neighbour.h>
#include <string.h>

#include "agent/routes.h"
#include "base/timer.h"
#include "base/log.h"
#include "base/memory.h"
#include "datapath/headers.h"
#include "report/reasons.h"

/* Events come in bursts. The refresh catches what raises none, such as a request that failed. */
enum {
	DEBOUNCE_MS = 20,
	REFRESH_MS = 1000
};

struct next_hops {
	struct mnl_socket *events;
	struct routes *routes;
	struct event *readable, *due;
	unsigned int ifindex;
	bool debouncing;
	void (*on_change)(void *);
	void *context;
};

static void schedule(struct next_hops *next_hops, unsigned int ms)
{
	next_hops->debouncing = ms == DEBOUNCE_MS;
	timer_set(next_hops->due, ms);
}

void next_hops_recheck(struct next_hops *next_hops)
{
	if (!next_hops->debouncing)
		schedule(next_hops, DEBOUNCE_MS);
}

static void on_due(evutil_socket_t fd, short what, void *context)
{
	struct next_hops *next_hops = context;

	schedule(next_hops, REFRESH_MS);
	next_hops->on_change(next_hops->context);
}

static int on_event(const struct nlmsghdr *message, void *context)
{
	const struct ndmsg *neighbour = mnl_nlmsg_get_payload(message);
	struct next_hops *next_hops = context;

	if (message->nlmsg_type != RTM_NEWNEIGH && message->nlmsg_type != RTM_DELNEIGH)
		routes_forget(next_hops->routes);
	else if (neighbour->ndm_ifindex != (int)next_hops->ifindex)
		return MNL_CB_OK;
	next_hops_recheck(next_hops);
	return MNL_CB_OK;
}

static void on_readable(evutil_socket_t fd, short what, void *context)
{
	_Alignas(struct nlmsghdr) char messages[32768];
	struct next_hops *next_hops = context;
	ssize_t length = mnl_socket_recvfrom(next_hops->events, messages, sizeof(messages));

	if (length > 0)
		mnl_cb_run(messages, length, 0, 0, on_event, next_hops);
	else if (errno != EAGAIN) /* events were lost, so assume the most far-reaching */
		on_event(&(struct nlmsghdr){ .nlmsg_type = RTM_NEWROUTE }, next_hops);
}

int next_hops_open(struct event_base *base, unsigned int ifindex, void (*on_change)(void *),
		   void *context, struct next_hops **next_hops, struct error *error)
{
	const unsigned int groups = RTMGRP_LINK | RTMGRP_NEIGH | RTMGRP_IPV4_IFADDR |
				    RTMGRP_IPV4_ROUTE | RTMGRP_IPV4_RULE | RTMGRP_IPV6_IFADDR |
				    RTMGRP_IPV6_ROUTE | 1U << (RTNLGRP_IPV6_RULE - 1) |
				    1U << (RTNLGRP_NEXTHOP - 1);
	struct next_hops *opened = *next_hops = allocate(1, sizeof(*opened));
	int err;

	*opened = (struct next_hops){ .ifindex = ifindex,
				      .on_change = on_change,
				      .context = context };
	err = netlink_open(groups, &opened->events, error)
		      ?: routes_open(ifindex, &opened->routes, error);
	if (err)
		return err;
	opened->readable = must_have(event_new(base, mnl_socket_get_fd(opened->events),
					       EV_READ | EV_PERSIST, on_readable, opened));
	opened->due = must_have(evtimer_new(base, on_due, opened));
	event_add(opened->readable, NULL);
	schedule(opened, REFRESH_MS);
	return 0;
}

void next_hops_close(struct next_hops *next_hops)
{
	if (!next_hops)
		return;
	if (next_hops->due) {
		event_free(next_hops->readable);
		event_free(next_hops->due);
	}
	routes_close(next_hops->routes);
	netlink_close(next_hops->events);
	free(next_hops);
}

enum reach next_hops_judge_route(const struct route *route, bool tunnelled, unsigned int ifindex)
{
	if (route->type == RTN_LOCAL)
		return REACH_OWN_HOST;
	if (route->type != RTN_UNICAST)
		return REACH_NO_ROUTE;
	if (route->ifindex != ifindex)
		return REACH_OTHER_INTERFACE;
	if (!tunnelled)
		return route->has_gateway ? REACH_NOT_ON_LINK : REACH_OK;
	return address_is_unicast(&route->source) ? REACH_OK : REACH_NO_SOURCE;
}

static enum reach resolve(struct next_hops *next_hops, struct tables *tables, __u32 slot)
{
	struct backend_record *record = &tables->backend_records[slot];
	const struct link *link = routes_link(next_hops->routes);
	const struct route *route;
	const struct neighbour *neighbour;
	enum reach reach;
	struct path path;

	if (record->nameless)
		return REACH_NO_NAME;
	if (!address_is_unicast(&record->address))
		return REACH_NAMING;
	route = record->standing == STANDING_GONE ? NULL
						  : routes_to(next_hops->routes, &record->address);
	if (!route)
		return record->reach;
	reach = next_hops_judge_route(route, record->tunnelled, next_hops->ifindex);
	if (reach != REACH_OK)
		return reach;
	neighbour = routes_use_neighbour(next_hops->routes, &route->next_hop);
	if (neighbour->state == NUD_FAILED)
		return REACH_NO_NEIGHBOUR;
	/* While the kernel is still asking, the last answer is the best there is. */
	if (!neighbour->has_mac)
		return record->reach == REACH_OK || record->reach == REACH_NO_NEIGHBOUR
			       ? record->reach
			       : REACH_RESOLVING;
	path = (struct path){ .source = route->source,
			      .mtu = route->mtu && route->mtu < link->mtu ? route->mtu
									  : link->mtu };
	memcpy(path.own_mac, link->mac, ETH_ALEN);
	memcpy(path.next_hop_mac, neighbour->mac, ETH_ALEN);
	headers_write(tables, slot, &path);
	record->next_hop = route->next_hop;
	return REACH_OK;
}

int next_hops_resolve(struct next_hops *next_hops, struct tables *tables, struct error *error)
{
	int err = routes_refresh(next_hops->routes);

	if (err)
		return fail_errno(error, err, "cannot read the interface and its neighbours");
	if (!routes_link(next_hops->routes)->ethernet)
		return fail(error, -EINVAL,
			    "the interface is not Ethernet, and Riffle forwards by MAC address");
	FOR_EACH_SERVICE(id, tables) {
		FOR_EACH_BACKEND(slot, tables, id) {
			struct backend_record *record = &tables->backend_records[slot];
			enum reach reach = resolve(next_hops, tables, slot);

			if (reach != record->reach &&
			    (reach > REACH_OK || record->reach > REACH_OK))
				log_line("service \"%s\": backend \"%s\": %s",
					 tables->service_records[id].name, record->name,
					 reach_reason(reach));
			record->reach = reach;
		}
	}
	return 0;
}

bool next_hops_link_is_up(const struct next_hops *next_hops)
{
	return routes_link(next_hops->routes)->running;
}
