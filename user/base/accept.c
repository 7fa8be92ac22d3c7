// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
#include "base/accept.h"

#include <unistd.h>

enum {
	BACKLOG = 128,
	PAUSE_US = 1000
};

/* The connection stays queued and the socket readable, so without a pause this would spin. */
static void on_failure(struct evconnlistener *listener, void *context)
{
	usleep(PAUSE_US);
}

struct evconnlistener *accept_on(struct event_base *base, const struct sockaddr *address,
				 socklen_t size, evconnlistener_cb on_accept, void *context)
{
	struct evconnlistener *listener = evconnlistener_new_bind(
		base, on_accept, context,
		LEV_OPT_CLOSE_ON_FREE | LEV_OPT_CLOSE_ON_EXEC | LEV_OPT_REUSEABLE, BACKLOG, address,
		(int)size);

	if (listener)
		evconnlistener_set_error_cb(listener, on_failure);
	return listener;
}
