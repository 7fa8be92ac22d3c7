/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* Looks up host names, by c-ares in the event loop. */
#pragma once

#include <event2/event.h>

#include "plan/model.h"

enum lookup_result {
	LOOKUP_FOUND,
	LOOKUP_NO_SUCH_NAME,
	LOOKUP_OUTAGE
};

struct lookup {
	const char *host;
	void (*on_done)(struct lookup *lookup);
	enum lookup_result result;
	union address address; /* the lowest IPv4 one, or else IPv6, so that balancers agree */
	unsigned int ttl_s;
	const char *failure;
	/* While it runs. */
	struct resolver *resolver;
	int family;
};

/* Asks the configuration's resolvers, or else the system's. */
int resolver_open(struct event_base *base, const struct config *config, struct resolver **resolver,
		  struct error *error);

/* Lookups that are under way are dropped, and their on_done is not called. */
void resolver_close(struct resolver *resolver);

void resolver_look_up(struct resolver *resolver, struct lookup *lookup);
