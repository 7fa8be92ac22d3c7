// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
#include "report/query.h"

#include <stdio.h>
#include <string.h>

#include "base/text.h"

bool query_is_flow(const char *text)
{
	return !strncasecmp(text, "tcp ", 4) || !strncasecmp(text, "udp ", 4);
}

int query_parse_flow(const char *text, struct flow *flow, struct error *error)
{
	struct endpoint source, destination;
	char from[64], to[64], extra;

	if (sscanf(text, "%*s %63s %63s %c", from, to, &extra) != 2 ||
	    !endpoint_parse(from, &source) || !endpoint_parse(to, &destination) || !source.port ||
	    !destination.port)
		return fail(error, -EINVAL,
			    "\"%s\" is not a flow such as \"tcp 192.0.2.7:40000 203.0.113.1:80\"",
			    text);
	if (address_family(&source.address) != address_family(&destination.address))
		return fail(error, -EINVAL, "\"%s\" mixes IPv4 and IPv6", text);
	*flow = (struct flow){ source.address,
			       destination.address,
			       .source_port = htons(source.port),
			       .destination_port = htons(destination.port),
			       .protocol = strncasecmp(text, "tcp", 3) ? IPPROTO_UDP : IPPROTO_TCP,
			       .ipv6 = !address_is_ipv4(&source.address) };
	return 0;
}

int query_parse_key(const char *text, const struct service_config *service, struct flow *flow,
		    struct error *error)
{
	unsigned long port = 0;
	struct prefix prefix = { 0 };

	if (service->key == KEY_FLOW)
		return fail(
			error, -EINVAL,
			"service \"%s\" has key: flow, so give a flow, such as \"tcp 192.0.2.7:40000 203.0.113.1:80\"",
			service->name);
	if (service->key == KEY_PORT && !text_to_number(text, 0, 65535, &port))
		return fail(error, -EINVAL,
			    "service \"%s\" has key: port, and \"%s\" is not a port", service->name,
			    text);
	if (service->key != KEY_PORT && prefix_parse(text, &prefix, error))
		return -EINVAL;
	*flow = (struct flow){ prefix.address, prefix.address, .destination_port = htons(port),
			       .ipv6 = !address_is_ipv4(&prefix.address) };
	return 0;
}

struct address_text query_key_text(const struct service_config *service, const struct flow *flow)
{
	unsigned int bits = flow->ipv6 ? service->ipv6_prefix_length
				       : IPV4_MAPPED_BITS + service->ipv4_prefix_length;
	struct prefix prefix =
		prefix_of(service->key == KEY_SOURCE ? &flow->source : &flow->destination, bits);
	struct address_text result = { "" };

	if (service->key == KEY_PORT)
		snprintf(result.text, sizeof(result.text), "%u", ntohs(flow->destination_port));
	else if (service->key != KEY_FLOW)
		result = bits == 128 ? address_text(&prefix.address) : prefix_text(&prefix);
	return result;
}
