// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
#include "agent/web.h"

#include <event2/buffer.h>
#include <event2/http.h>
#include <string.h>

#include "agent/readiness.h"
#include "agent/status.h"
#include "agent/top.h"
#include "base/accept.h"
#include "base/memory.h"
#include "datapath/counts.h"
#include "peers/peers.h"
#include "report/metrics.h"
#include "report/tenant_metrics.h"

#define READY_PATH "/ready"

enum {
	TOP_TENANTS = 20,
	PATIENCE_SECONDS = 10,
	HEADER_BYTES_MAX = 16384
};

struct web {
	struct evhttp *server;
	struct endpoint endpoint;
};

static void write_tenants(const struct agent *agent, struct evbuffer *body)
{
	json_t *top = top_tenants(agent, NULL, TOP_TENANTS), *services = json_array();

	FOR_EACH(service, agent->plan->config->services, agent->plan->config->service_count)
		json_array_append_new(services, status_of_tenants(agent, service));
	tenant_metrics_write(body, top, services);
	json_decref(services);
	json_decref(top);
}

static void on_metrics(struct evhttp_request *request, void *context)
{
	struct evbuffer *body = evhttp_request_get_output_buffer(request);
	const struct agent *agent = context;
	struct counts counts;
	struct error error;

	if (counts_read(agent->generation, &counts, &error)) {
		evhttp_send_error(request, HTTP_INTERNAL, error.text);
	} else {
		metrics_write(body, &agent->generation->tables, &counts,
			      peers_connected(agent->peers));
		write_tenants(agent, body);
		evhttp_add_header(evhttp_request_get_output_headers(request), "Content-Type",
				  "text/plain; version=0.0.4; charset=utf-8");
		evhttp_send_reply(request, HTTP_OK, "OK", NULL);
	}
	counts_free(&counts);
}

/* /ready answers for all services, and /ready/NAME for one. */
static int write_readiness(const struct agent *agent, const char *path, struct evbuffer *body)
{
	const struct tables *tables = &agent->generation->tables;
	const char *trouble = host_trouble(agent);
	int code = HTTP_NOTFOUND;

	FOR_EACH_SERVICE(id, tables) {
		const char *name = tables->service_records[id].name,
			   *why = trouble ?: service_trouble(tables, id);

		if (*path && (*path != '/' || strcmp(path + 1, name) != 0))
			continue;
		if (!why && !peers_are_caught_up_with(agent->peers))
			why = "catching up with peers";
		evbuffer_add_printf(body, "%s: %s\n", name, why ?: "ready");
		if (code != HTTP_SERVUNAVAIL)
			code = why ? HTTP_SERVUNAVAIL : HTTP_OK;
	}
	return code;
}

static void on_other(struct evhttp_request *request, void *context)
{
	char *path = must_have(evhttp_uridecode(
		evhttp_uri_get_path(evhttp_request_get_evhttp_uri(request)) ?: "", false, NULL));
	int code = HTTP_NOTFOUND;

	if (!strncmp(path, READY_PATH, strlen(READY_PATH)))
		code = write_readiness(context, path + strlen(READY_PATH),
				       evhttp_request_get_output_buffer(request));
	evhttp_add_header(evhttp_request_get_output_headers(request), "Content-Type",
			  "text/plain; charset=utf-8");
	evhttp_send_reply(request, code, NULL, NULL);
	free(path);
}

int web_open(struct agent *agent, const struct endpoint *endpoint, struct web **web,
	     struct error *error)
{
	union socket_address address;
	socklen_t size = endpoint_to_socket(endpoint, &address);
	struct evconnlistener *listener = accept_on(agent->base, &address.any, size, NULL, NULL);
	struct evhttp *server;

	if (!listener)
		return fail_errno(error, -errno, "cannot serve metrics on %s",
				  endpoint_text(endpoint).text);
	*web = allocate(1, sizeof(**web));
	(*web)->endpoint = *endpoint;
	(*web)->server = server = must_have(evhttp_new(agent->base));
	must_have(evhttp_bind_listener(server, listener));
	evhttp_set_allowed_methods(server, EVHTTP_REQ_GET | EVHTTP_REQ_HEAD);
	evhttp_set_timeout(server, PATIENCE_SECONDS);
	evhttp_set_max_headers_size(server, HEADER_BYTES_MAX);
	evhttp_set_max_body_size(server, 0);
	evhttp_set_cb(server, "/metrics", on_metrics, agent);
	evhttp_set_gencb(server, on_other, agent);
	return 0;
}

void web_close(struct web *web)
{
	if (web)
		evhttp_free(web->server);
	free(web);
}

const struct endpoint *web_endpoint(const struct web *web)
{
	return &web->endpoint;
}
