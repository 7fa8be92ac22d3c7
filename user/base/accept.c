// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
#include "base/accept.h"

#include <errno.h>
#include <netinet/in.h>
#include <unistd.h>

#include "base/memory.h"

enum {
	BACKLOG = 128,
	PAUSE_US = 1000
};

/* The connection stays queued and the socket readable, so without a pause this would spin. */
static void on_failure(struct evconnlistener *listener, void *context)
{
	usleep(PAUSE_US);
}

/* Returns the socket, or -1 with errno set. [::] takes IPv4 too, whatever the host's default. */
static int bind_socket(const struct sockaddr *address, socklen_t size)
{
	int fd = socket(address->sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

	if (fd < 0)
		return fd;
	setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int));
	if (address->sa_family == AF_INET6)
		setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &(int){ 0 }, sizeof(int));
	if (!bind(fd, address, size) && !listen(fd, BACKLOG))
		return fd;
	close(fd);
	return -1;
}

static int bind_with_or_without_ipv6(const struct sockaddr *address, socklen_t size)
{
	const struct sockaddr_in6 *ipv6 = (const struct sockaddr_in6 *)address;
	struct sockaddr_in any = { .sin_family = AF_INET };
	int fd = bind_socket(address, size);

	if (fd >= 0 || errno != EAFNOSUPPORT || address->sa_family != AF_INET6 ||
	    !IN6_IS_ADDR_UNSPECIFIED(&ipv6->sin6_addr))
		return fd;
	any.sin_port = ipv6->sin6_port;
	return bind_socket((const struct sockaddr *)&any, sizeof(any));
}

struct evconnlistener *accept_on(struct event_base *base, const struct sockaddr *address,
				 socklen_t size, evconnlistener_cb on_accept, void *context)
{
	int fd = bind_with_or_without_ipv6(address, size);
	struct evconnlistener *listener;

	if (fd < 0)
		return NULL;
	listener = must_have(evconnlistener_new(
		base, on_accept, context, LEV_OPT_CLOSE_ON_FREE | LEV_OPT_CLOSE_ON_EXEC, 0, fd));

	evconnlistener_set_error_cb(listener, on_failure);
	return listener;
}
