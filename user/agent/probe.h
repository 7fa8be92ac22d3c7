/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* One attempt to check a backend. */
#pragma once

#include <event2/event.h>

#include "plan/model.h"

enum probe_result {
	PROBE_PASSED,
	PROBE_FAILED,
	PROBE_VOID, /* this host was at fault, so it says nothing of the backend */
};

struct http_client;

/* What all probes share. */
struct prober {
	struct event_base *base;
	struct http_client *http;
};

struct probe_target {
	const struct check_config *check;
	union address backend;
	union address service_address;
};

struct probe {
	struct probe_target target;
	struct prober *prober;
	void (*on_done)(struct probe *probe, enum probe_result result, const char *why);

	/* While it runs. */
	int fd;
	struct event *ready, *deadline;
	__u64 deadline_ms;
	void *request; /* libcurl's */
	struct curl_slist *connect_to;
	size_t body_bytes;
};

/* Calls on_done exactly once, possibly before it returns, unless the probe is cancelled. */
void probe_start(struct probe *probe);
void probe_cancel(struct probe *probe);

/* For the kinds of probe to report with. */
void probe_finish(struct probe *probe, enum probe_result result, const char *why);
void probe_finish_errno(struct probe *probe, int code);
