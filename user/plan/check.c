// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
#include "plan/check.h"

#include <string.h>

#include "base/memory.h"
#include "plan/model.h"

int check_compare(const struct check_config *a, const struct check_config *b)
{
	return memcmp(a, b, offsetof(struct check_config, path)) ?: strcmp(a->path ?: "", b->path ?: "") ?:
		strcmp(a->host ?: "", b->host ?: "");
}

union address service_address_for(const struct service_config *service,
				  const union address *backend)
{
	union address best = service->listeners->endpoint.address;
	int best_fit = 0;

	FOR_EACH(listener, service->listeners, service->listener_count) {
		int fit = 2 * (address_family(&listener->endpoint.address) ==
			       address_family(backend)) +
			  (listener->endpoint.port == service->check.port);

		if (fit > best_fit) {
			best = listener->endpoint.address;
			best_fit = fit;
		}
	}
	return best;
}
