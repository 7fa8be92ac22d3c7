// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
#include "plan/model.h"

#include <string.h>

#include "base/memory.h"

const char *const forward_names[] = { "l2", "ipip", NULL };
const char *const key_names[] = { "source", "destination", "port", "flow", NULL };
const char *const when_shard_down_names[] = { "hold", "drop", "rehash", NULL };

struct config *config_new(void)
{
	struct config *config = allocate(1, sizeof(*config));

	obstack_specify_allocation(&config->texts, 0, 1, malloc, free);
	return config;
}

void config_free(struct config *config)
{
	if (!config)
		return;
	FOR_EACH(service, config->services, config->service_count) {
		free(service->listeners);
		free(service->backends);
	}
	free(config->services);
	obstack_free(&config->texts, NULL);
	explicit_bzero(&config->secret, sizeof(config->secret));
	free(config);
}

const char *config_keep_text(struct config *config, const char *text, size_t length)
{
	return obstack_copy0(&config->texts, text, length);
}

int compare_by_name(const void *a, const void *b)
{
	return strcmp(*(const char *const *)a, *(const char *const *)b);
}

const struct service_config *config_find_service(const struct config *config, const char *name)
{
	return bsearch(&name, config->services, config->service_count, sizeof(*config->services),
		       compare_by_name);
}

const struct backend_config *service_find_backend(const struct service_config *service,
						  const char *name)
{
	return bsearch(&name, service->backends, service->backend_count, sizeof(*service->backends),
		       compare_by_name);
}

bool service_has_groups(const struct service_config *service)
{
	return service->backends[0].group;
}

static bool text_equal(const char *a, const char *b)
{
	return !strcmp(a ?: "", b ?: "");
}

bool check_equal(const struct check_config *a, const struct check_config *b)
{
	return a->kind == b->kind && a->port == b->port && text_equal(a->path, b->path) &&
	       text_equal(a->host, b->host) && a->status == b->status &&
	       a->interval_ms == b->interval_ms && a->timeout_ms == b->timeout_ms &&
	       a->rise == b->rise && a->fall == b->fall;
}

int config_choose_service(const struct config *config, const char *name,
			  const struct service_config **service, struct error *error)
{
	*service = name ? config_find_service(config, name) : config->services;
	if (!*service)
		return fail(error, -ENOENT, "no service is named \"%s\"", name);
	if (!name && config->service_count > 1)
		return fail(error, -EINVAL,
			    "there are several services; choose one, as in --service %s",
			    config->services->name);
	return 0;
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
