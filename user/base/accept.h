/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* Listening sockets that do not spin when the agent has run out of descriptors. */
#pragma once

#include <event2/listener.h>

/* Returns NULL and sets errno on failure. */
struct evconnlistener *accept_on(struct event_base *base, const struct sockaddr *address,
				 socklen_t size, evconnlistener_cb on_accept, void *context);
