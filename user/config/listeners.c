// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
#include <search.h>
#include <string.h>

#include "base/memory.h"
#include "config/sections.h"

struct claim {
	struct listener_config listener;
	const char *service;
	unsigned int line;
};

static int compare_listeners(const void *left, const void *right)
{
	const struct listener_config *a = left, *b = right;

	return COMPARE(a->protocol, b->protocol) ?:
		       address_compare(&a->endpoint.address, &b->endpoint.address) ?:
		       COMPARE(a->endpoint.port, b->endpoint.port);
}

static int claim_listener(struct reader *reader, const struct node *node,
			  const struct listener_config *listener)
{
	struct claim claim = { *listener, reader->service->name, node->place.line };
	struct claim **rival = tfind(&claim, &reader->listeners, compare_listeners);

	if (rival)
		return refuse(reader, node,
			      "%s is already a listener of service \"%s\", on line %u", node->text,
			      (*rival)->service, (*rival)->line);
	if (++reader->listener_count > LISTENERS_MAX)
		return refuse(reader, node, "there are more than %d listeners", LISTENERS_MAX);
	must_have(tsearch(duplicate(&claim, 1, sizeof(claim)), &reader->listeners,
			  compare_listeners));
	return 0;
}

static int read_listener(struct reader *reader, const struct node *node,
			 struct listener_config *listener)
{
	const size_t scheme = strlen("tcp://");

	if (expect_scalar(reader, "a listener", node))
		return -EINVAL;
	if (!strncasecmp(node->text, "tcp://", scheme))
		listener->protocol = IPPROTO_TCP;
	if (!strncasecmp(node->text, "udp://", scheme))
		listener->protocol = IPPROTO_UDP;
	if (!listener->protocol || !endpoint_parse(node->text + scheme, &listener->endpoint))
		return refuse(reader, node,
			      "\"%s\" is not a listener such as tcp://203.0.113.1:80, "
			      "udp://[2001:db8::1]:53 or, for all ports, tcp://203.0.113.1",
			      node->text);
	/* 2001:db8::1:80 is a valid address, but far more often a port that lacks its brackets. */
	if (!address_is_ipv4(&listener->endpoint.address) && node->text[scheme] != '[')
		return refuse(
			reader, node,
			"put the address of \"%s\" in brackets, as in \"tcp://[2001:db8::1]:80\"",
			node->text);
	if (!address_is_unicast(&listener->endpoint.address))
		return refuse(reader, node, "%s must name the service's own address", node->text);
	return claim_listener(reader, node, listener);
}

int read_listeners(struct reader *reader, const struct field *field, const struct node *value,
		   void *target)
{
	struct service_config *service = target;
	size_t count;
	const struct node *items = node_items(value, &count);

	if (!count)
		return refuse(reader, value,
			      "%s is empty; add a listener such as tcp://203.0.113.1:80",
			      field->name);
	FOR_EACH(item, items, count)
		if (read_listener(reader, item,
				  APPEND(service->listeners, service->listener_count)))
			return -EINVAL;
	sort_array(service->listeners, count, sizeof(*service->listeners), compare_listeners);
	return 0;
}
