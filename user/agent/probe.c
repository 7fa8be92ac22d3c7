// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
#include "agent/probe.h"

#include <string.h>
#include <unistd.h>

#include "agent/probe_http.h"
#include "base/duration.h"
#include "base/memory.h"

/* A deadline noticed this late means that the agent was stalled, and the probe with it. */
enum {
	STALL_MS = 100
};

void probe_cancel(struct probe *probe)
{
	if (!probe->deadline)
		return;
	http_cancel(probe);
	if (probe->ready)
		event_free(probe->ready);
	event_free(probe->deadline);
	probe->ready = probe->deadline = NULL;
	if (probe->fd >= 0)
		close(probe->fd);
}

void probe_finish(struct probe *probe, enum probe_result result, const char *why)
{
	probe_cancel(probe);
	probe->on_done(probe, result, why);
}

void probe_finish_errno(struct probe *probe, int code)
{
	static const int own_faults[] = { EMFILE, ENFILE, ENOMEM, ENOBUFS, EADDRINUSE, EAGAIN };
	enum probe_result result = PROBE_FAILED;

	FOR_EACH(fault, own_faults, ARRAY_SIZE(own_faults))
		if (code == *fault)
			result = PROBE_VOID;
	probe_finish(probe, result, strerror(code));
}

static void on_deadline(evutil_socket_t fd, short what, void *context)
{
	struct probe *probe = context;

	if (monotonic_ms() > probe->deadline_ms + STALL_MS)
		probe_finish(probe, PROBE_VOID, "the agent was stalled");
	else
		probe_finish(probe, PROBE_FAILED, "no answer in time");
}

static void on_connected(evutil_socket_t fd, short what, void *context)
{
	struct probe *probe = context;
	int code = 0;

	getsockopt(fd, SOL_SOCKET, SO_ERROR, &code, &(socklen_t){ sizeof(code) });
	if (code)
		probe_finish_errno(probe, code);
	else if (probe->target.check->kind == CHECK_HTTP)
		http_start(probe);
	else
		probe_finish(probe, PROBE_PASSED, "");
}

static int start_connecting(struct probe *probe)
{
	/* Closing with a reset leaves no TIME_WAIT, of which a large fleet would run out. */
	const struct linger reset = { .l_onoff = 1 };
	union socket_address peer;
	socklen_t size = endpoint_to_socket(
		&(struct endpoint){ probe->target.backend, probe->target.check->port }, &peer);

	probe->fd = socket(peer.any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	if (probe->fd < 0 || setsockopt(probe->fd, SOL_SOCKET, SO_LINGER, &reset, sizeof(reset)))
		return errno;
	return connect(probe->fd, &peer.any, size) && errno != EINPROGRESS ? errno : 0;
}

void probe_start(struct probe *probe)
{
	struct timeval timeout = duration_timeval(probe->target.check->timeout_ms);
	struct event_base *base = probe->prober->base;
	int code;

	probe->deadline = must_have(evtimer_new(base, on_deadline, probe));
	probe->deadline_ms = monotonic_ms() + probe->target.check->timeout_ms;
	event_add(probe->deadline, &timeout);
	code = start_connecting(probe);
	if (code) {
		probe_finish_errno(probe, code);
		return;
	}
	probe->ready = must_have(event_new(base, probe->fd, EV_WRITE, on_connected, probe));
	event_add(probe->ready, NULL);
}
