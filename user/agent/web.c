// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
#include "agent/web.h"

#include <event2/buffer.h>
#include <event2/http.h>

#include "agent/accept.h"
#include "base/memory.h"
#include "datapath/counts.h"
#include "report/metrics.h"

enum {
	PATIENCE_SECONDS = 10,
	HEADER_BYTES_MAX = 16384
};

struct web {
	struct evhttp *server;
	struct endpoint endpoint;
};

static void on_metrics(struct evhttp_request *request, void *context)
{
	struct evbuffer *body = evhttp_request_get_output_buffer(request);
	const struct agent *agent = context;
	struct counts counts;
	struct error error;

	if (counts_read(agent->generation, &counts, &error)) {
		evhttp_send_error(request, HTTP_INTERNAL, error.text);
	} else {
		metrics_write(body, &agent->generation->tables, &counts);
		evhttp_add_header(evhttp_request_get_output_headers(request), "Content-Type",
				  "text/plain; version=0.0.4; charset=utf-8");
		evhttp_send_reply(request, HTTP_OK, "OK", NULL);
	}
	counts_free(&counts);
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
