// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
#include "agent/routes.h"

#include <linux/neighbour.h>
#include <search.h>
#include <string.h>

#include "base/memory.h"

struct routes {
	struct mnl_socket *socket;
	unsigned int ifindex;
	struct link link;
	void *routes, *neighbours; /* search trees by address */
};

static int compare_addresses(const void *a, const void *b)
{
	return address_compare(a, b);
}

static void *find(void *const *tree, const union address *address)
{
	void **found = tfind(address, tree, compare_addresses);

	return found ? *found : NULL;
}

static void *keep(void **tree, const void *entry, size_t size)
{
	return find(tree, entry)
		       ?: *(void **)must_have(
				  tsearch(duplicate(entry, 1, size), tree, compare_addresses));
}

static void empty(void **tree)
{
	tdestroy(*tree, free);
	*tree = NULL;
}

int routes_open(unsigned int ifindex, struct routes **routes, struct error *error)
{
	*routes = allocate(1, sizeof(**routes));
	(*routes)->ifindex = ifindex;
	return netlink_open(0, &(*routes)->socket, error);
}

void routes_close(struct routes *routes)
{
	if (!routes)
		return;
	empty(&routes->routes);
	empty(&routes->neighbours);
	netlink_close(routes->socket);
	free(routes);
}

void routes_forget(struct routes *routes)
{
	empty(&routes->routes);
}

const struct link *routes_link(const struct routes *routes)
{
	return &routes->link;
}

static int on_neighbour(const struct nlmsghdr *message, void *context)
{
	const struct ndmsg *header = mnl_nlmsg_get_payload(message);
	const struct nlattr *address = netlink_attribute(message, sizeof(*header), NDA_DST);
	const struct nlattr *mac = netlink_attribute(message, sizeof(*header), NDA_LLADDR);
	struct neighbour neighbour = { .state = header->ndm_state };
	struct routes *routes = context;

	if (header->ndm_ifindex != (int)routes->ifindex || !address ||
	    (header->ndm_family != AF_INET && header->ndm_family != AF_INET6))
		return MNL_CB_OK;
	neighbour.address = address_from_bytes(header->ndm_family, mnl_attr_get_payload(address));
	neighbour.has_mac = mac && mnl_attr_get_payload_len(mac) == ETH_ALEN;
	/* These are a routing daemon's or the kernel's to keep, and using one would clear its
	 * flags. */
	neighbour.used = header->ndm_flags & NTF_EXT_LEARNED ||
			 netlink_attribute(message, sizeof(*header), NDA_FLAGS_EXT);
	if (neighbour.has_mac)
		memcpy(neighbour.mac, mnl_attr_get_payload(mac), ETH_ALEN);
	keep(&routes->neighbours, &neighbour, sizeof(neighbour));
	return MNL_CB_OK;
}

int routes_refresh(struct routes *routes)
{
	struct netlink_request request;

	netlink_begin(&request, RTM_GETNEIGH, NLM_F_DUMP, sizeof(struct ndmsg));
	mnl_attr_put_u32(&request.header, NDA_IFINDEX, routes->ifindex);
	empty(&routes->neighbours);
	return netlink_get_link(routes->socket, routes->ifindex, &routes->link)
		       ?: netlink_send(routes->socket, &request, on_neighbour, routes);
}

static void read_route_attribute(struct route *route, int family, const struct nlattr *attribute)
{
	const void *payload = mnl_attr_get_payload(attribute);
	const struct rtvia *via = payload;
	const struct nlattr *metric;

	switch (mnl_attr_get_type(attribute)) {
	case RTA_OIF:
		route->ifindex = mnl_attr_get_u32(attribute);
		break;
	case RTA_PREFSRC:
		route->source = address_from_bytes(family, payload);
		break;
	case RTA_GATEWAY:
		route->next_hop = address_from_bytes(family, payload);
		route->has_gateway = true;
		break;
	case RTA_VIA: /* an IPv4 route through an IPv6 neighbour */
		route->next_hop = address_from_bytes(via->rtvia_family, via->rtvia_addr);
		route->has_gateway = true;
		break;
	case RTA_METRICS:
		mnl_attr_for_each_nested(metric, attribute)
			if (mnl_attr_get_type(metric) == RTAX_MTU)
				route->mtu = mnl_attr_get_u32(metric);
		break;
	default:
		break;
	}
}

static int on_route(const struct nlmsghdr *message, void *context)
{
	const struct rtmsg *header = mnl_nlmsg_get_payload(message);
	const struct nlattr *attribute;
	struct route *route = context;

	route->type = header->rtm_type;
	mnl_attr_for_each(attribute, message, sizeof(*header))
		read_route_attribute(route, header->rtm_family, attribute);
	return MNL_CB_OK;
}

const struct route *routes_to(struct routes *routes, const union address *destination)
{
	struct route route = { *destination, *destination, .type = RTN_UNREACHABLE };
	const struct route *known = find(&routes->routes, destination);
	struct netlink_request request;
	struct rtmsg *header;
	int err;

	if (known)
		return known;
	header = netlink_begin(&request, RTM_GETROUTE, 0, sizeof(*header));
	header->rtm_family = address_family(destination);
	header->rtm_dst_len = 8 * address_size(destination);
	netlink_put_address(&request, RTA_DST, destination);
	/* Each kind of missing or refusing route has an errno of its own. */
	err = netlink_send(routes->socket, &request, on_route, &route);
	if (err == -ENOMEM || err == -ENOBUFS)
		return NULL;
	return keep(&routes->routes, &route, sizeof(route));
}

const struct neighbour *routes_use_neighbour(struct routes *routes, const union address *address)
{
	struct neighbour *neighbour =
		keep(&routes->neighbours, &(struct neighbour){ .address = *address },
		     sizeof(*neighbour));
	struct netlink_request request;
	struct ndmsg *header;

	/* Not any other state: this would make a permanent entry dynamic. */
	if (neighbour->used || neighbour->state & ~(NUD_STALE | NUD_FAILED))
		return neighbour;
	neighbour->used = true;
	header = netlink_begin(&request, RTM_NEWNEIGH, NLM_F_CREATE, sizeof(*header));
	*header = (struct ndmsg){ .ndm_family = address_family(address),
				  .ndm_ifindex = (int)routes->ifindex,
				  .ndm_flags = NTF_USE };
	netlink_put_address(&request, NDA_DST, address);
	if (netlink_send(routes->socket, &request, NULL, NULL) && !neighbour->has_mac)
		neighbour->state = NUD_FAILED;
	return neighbour;
}
