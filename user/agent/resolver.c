/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
#include "agent/resolver.h"

#include <ares.h>
#include <limits.h>
#include <string.h>
#include <sys/param.h>

#include "base/memory.h"

struct resolver {
	struct event_base *base;
	ares_channel channel;
	struct event *timeout;
	struct event **sockets; /* by descriptor */
	size_t socket_count;
};

static void await_timeout(struct resolver *resolver)
{
	struct timeval delay;

	if (ares_timeout(resolver->channel, NULL, &delay))
		event_add(resolver->timeout, &delay);
}

static void on_event(evutil_socket_t fd, short what, void *context)
{
	struct resolver *resolver = context;

	ares_process_fd(resolver->channel, what & EV_READ ? fd : ARES_SOCKET_BAD,
			what & EV_WRITE ? fd : ARES_SOCKET_BAD);
	await_timeout(resolver);
}

static void on_socket_state(void *context, ares_socket_t fd, int readable, int writable)
{
	struct resolver *resolver = context;
	short what = (short)((readable ? EV_READ : 0) | (writable ? EV_WRITE : 0));

	if ((size_t)fd >= resolver->socket_count) {
		resolver->sockets =
			extend_array(resolver->sockets, resolver->socket_count,
				     fd + 1 - resolver->socket_count, sizeof(struct event *));
		resolver->socket_count = fd + 1;
	}
	if (resolver->sockets[fd])
		event_free(resolver->sockets[fd]);
	resolver->sockets[fd] =
		what ? must_have(event_new(resolver->base, fd, (short)(what | EV_PERSIST), on_event,
					   resolver))
		     : NULL;
	if (what)
		event_add(resolver->sockets[fd], NULL);
}

static int set_servers(ares_channel channel, const struct config *config)
{
	struct ares_addr_port_node nodes[RESOLVERS_MAX];

	for (size_t i = 0; i < config->resolver_count; i++) {
		const struct endpoint *server = &config->resolvers[i];

		nodes[i] = (struct ares_addr_port_node){ .next = i + 1 < config->resolver_count
									 ? &nodes[i + 1]
									 : NULL,
							 .family = address_family(&server->address),
							 .udp_port = server->port,
							 .tcp_port = server->port };
		memcpy(&nodes[i].addr, address_bytes(&server->address),
		       address_size(&server->address));
	}
	return config->resolver_count ? ares_set_servers_ports(channel, nodes) : ARES_SUCCESS;
}

int resolver_open(struct event_base *base, const struct config *config, struct resolver **resolver,
		  struct error *error)
{
	struct resolver *opened = *resolver = allocate(1, sizeof(*opened));
	struct ares_options options = { .timeout = SECOND_MS,
					.tries = 2,
					.sock_state_cb = on_socket_state,
					.sock_state_cb_data = opened };
	int status =
		ares_init_options(&opened->channel, &options,
				  ARES_OPT_TIMEOUTMS | ARES_OPT_TRIES | ARES_OPT_SOCK_STATE_CB);

	opened->base = base;
	opened->timeout = must_have(evtimer_new(base, on_event, opened));
	status = status ?: set_servers(opened->channel, config);
	return status ? fail(error, -EIO, "cannot set up the resolver: %s", ares_strerror(status))
		      : 0;
}

void resolver_close(struct resolver *resolver)
{
	if (!resolver)
		return;
	ares_destroy(resolver->channel);
	event_free(resolver->timeout);
	free(resolver->sockets);
	free(resolver);
}

static void take_lowest(struct lookup *lookup, const struct ares_addrinfo *answer)
{
	lookup->ttl_s = UINT_MAX;
	for (const struct ares_addrinfo_cname *alias = answer->cnames; alias; alias = alias->next)
		lookup->ttl_s = MIN(lookup->ttl_s, (unsigned int)alias->ttl);
	for (const struct ares_addrinfo_node *node = answer->nodes; node; node = node->ai_next) {
		union address address =
			endpoint_from_socket((const union socket_address *)node->ai_addr).address;

		lookup->ttl_s = MIN(lookup->ttl_s, (unsigned int)node->ai_ttl);
		if (address_is_unicast(&address) &&
		    (lookup->result != LOOKUP_FOUND ||
		     address_compare(&address, &lookup->address) < 0)) {
			lookup->address = address;
			lookup->result = LOOKUP_FOUND;
		}
	}
}

static void ask(struct lookup *lookup, int family);

/* Asking for both families at once would let one lost reply change the backend's address. */
static void on_answer(void *context, int status, int timeouts, struct ares_addrinfo *answer)
{
	struct lookup *lookup = context;

	if (status == ARES_EDESTRUCTION)
		return;
	lookup->failure = ares_strerror(status);
	lookup->result = !status || status == ARES_ENOTFOUND || status == ARES_ENODATA
				 ? LOOKUP_NO_SUCH_NAME
				 : LOOKUP_OUTAGE;
	if (answer) {
		take_lowest(lookup, answer);
		ares_freeaddrinfo(answer);
	}
	if (lookup->result == LOOKUP_NO_SUCH_NAME && lookup->family == AF_INET)
		ask(lookup, AF_INET6);
	else
		lookup->on_done(lookup);
}

static void ask(struct lookup *lookup, int family)
{
	lookup->family = family;
	ares_getaddrinfo(lookup->resolver->channel, lookup->host, NULL,
			 &(struct ares_addrinfo_hints){ ARES_AI_NOSORT, family }, on_answer,
			 lookup);
}

void resolver_look_up(struct resolver *resolver, struct lookup *lookup)
{
	lookup->resolver = resolver;
	ask(lookup, AF_INET);
	await_timeout(resolver);
}
