// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
#include "report/query.h"

#include <stdio.h>
#include <string.h>

#include "base/memory.h"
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

const struct tenant_config *query_tenant(const struct service_config *service,
					 const struct flow *flow)
{
	if (service->key == KEY_PORT)
		return service_match(service, KEYS_NARROW, ntohs(flow->destination_port));
	return service_match(
		service, flow->ipv6 ? KEYS_WIDE : KEYS_NARROW,
		address_number(service->key == KEY_SOURCE ? &flow->source : &flow->destination));
}

static unsigned int key_bits(const struct service_config *service, bool ipv6)
{
	return ipv6 ? service->ipv6_prefix_length : IPV4_MAPPED_BITS + service->ipv4_prefix_length;
}

static void make_up_flow(struct flow *flow, enum key_space space, key_number key)
{
	union address address = number_address(space, key);

	*flow = (struct flow){ address, address, .destination_port = htons(key),
			       .ipv6 = space == KEYS_WIDE };
}

static int flow_of_tenant(const struct service_config *service, const struct tenant_config *tenant,
			  struct flow *flow, struct error *error)
{
	for (int space = 0; space < KEY_SPACES; space++) {
		FOR_EACH(span, service->spans[space].all, service->spans[space].count) {
			if (span->tenant == tenant - service->tenants) {
				make_up_flow(flow, space, span->first);
				return 0;
			}
		}
	}
	return fail(error, -ENOENT,
		    "no key leads to tenant \"%s\"; `riffle plan --shards` has its shard",
		    tenant->name);
}

int query_parse_key(const char *text, const struct service_config *service, struct flow *flow,
		    const struct tenant_config **tenant, struct error *error)
{
	struct prefix prefix = { .bits = 128 };
	unsigned long port;

	if (service->key == KEY_FLOW)
		return fail(
			error, -EINVAL,
			"service \"%s\" has key: flow, so give a flow, such as \"tcp 192.0.2.7:40000 203.0.113.1:80\"",
			service->name);
	if (service->key == KEY_PORT && text_to_number(text, 0, 65535, &port))
		make_up_flow(flow, KEYS_NARROW, port);
	else if (service->key != KEY_PORT && !prefix_parse(text, &prefix, error))
		make_up_flow(flow, address_space(&prefix.address), address_number(&prefix.address));
	else if (!(*tenant = service_find_tenant(service, text)))
		return fail(error, -EINVAL, "\"%s\" is neither %s nor a tenant of service \"%s\"",
			    text, service->key == KEY_PORT ? "a port" : "an address",
			    service->name);
	else if (flow_of_tenant(service, *tenant, flow, error))
		return -ENOENT;
	*tenant = query_tenant(service, flow);
	if (!*tenant && prefix.bits < key_bits(service, flow->ipv6))
		return fail(error, -EINVAL, "%s holds many tenants; give one address", text);
	return 0;
}

struct address_text query_key_text(const struct service_config *service, const struct flow *flow)
{
	unsigned int bits = key_bits(service, flow->ipv6);
	struct prefix prefix =
		prefix_of(service->key == KEY_SOURCE ? &flow->source : &flow->destination, bits);
	struct address_text result = { "" };

	if (service->key == KEY_PORT)
		snprintf(result.text, sizeof(result.text), "%u", ntohs(flow->destination_port));
	else if (service->key != KEY_FLOW)
		result = bits == 128 ? address_text(&prefix.address) : prefix_text(&prefix);
	return result;
}
