// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
#include "agent/checks.h"

#include <string.h>

#include "agent/probe.h"
#include "agent/probe_http.h"
#include "base/duration.h"
#include "base/log.h"
#include "base/memory.h"
#include "plan/health.h"

enum {
	FIRST_PROBES_PER_MS = 8,
	OWN_FAULT_LOG_MS = 10 * SECOND_MS
};

struct monitor {
	struct probe probe; /* first, so that a probe leads back to its monitor */
	struct checks *checks;
	struct event *due;
	struct verdict verdict;
	__u32 slot;
	bool in_rhythm;
	char last_failure[64];
};

struct checks {
	struct prober prober;
	struct tables *tables;
	struct monitor **by_slot;
	size_t slot_count;
	__u64 own_fault_logged_ms;
	void (*on_verdict)(void *);
	void *context;
};

static void schedule(struct monitor *monitor, unsigned int ms)
{
	struct timeval delay = duration_timeval(ms);

	event_add(monitor->due, &delay);
}

static void announce(struct monitor *monitor)
{
	struct checks *checks = monitor->checks;
	struct backend_record *record = &checks->tables->backend_records[monitor->slot];
	const char *service = checks->tables->service_records[record->service].name;

	if (monitor->verdict.health == HEALTH_DOWN)
		log_line("service \"%s\": backend \"%s\" is down: %s", service, record->name,
			 monitor->last_failure);
	else if (record->health == HEALTH_DOWN)
		log_line("service \"%s\": backend \"%s\" is up", service, record->name);
	record->health = monitor->verdict.health;
	checks->on_verdict(checks->context);
}

static void note_own_fault(struct checks *checks, const char *why)
{
	if (monotonic_ms() - checks->own_fault_logged_ms < OWN_FAULT_LOG_MS)
		return;
	checks->own_fault_logged_ms = monotonic_ms();
	log_line("cannot probe: %s; backends keep their health", why);
}

static void on_probe_done(struct probe *probe, enum probe_result result, const char *why)
{
	struct monitor *monitor = (struct monitor *)probe;
	enum health before = monitor->verdict.health;
	unsigned int wait_ms;

	if (result == PROBE_FAILED)
		snprintf(monitor->last_failure, sizeof(monitor->last_failure), "%s", why);
	if (result == PROBE_VOID)
		note_own_fault(monitor->checks, why);
	else
		monitor->verdict =
			verdict_after(monitor->verdict, probe->check, result == PROBE_PASSED);
	if (monitor->verdict.health != before)
		announce(monitor);
	/* First probes go out together, for a quick start. A short wait then spreads them out. */
	wait_ms = verdict_wait_ms(monitor->verdict, probe->check);
	schedule(monitor,
		 monitor->in_rhythm ? wait_ms : hash_below(hash_again(monitor->slot, 1), wait_ms));
	monitor->in_rhythm = true;
}

static void on_due(evutil_socket_t fd, short what, void *context)
{
	probe_start(context);
}

static struct monitor *monitor_new(struct checks *checks, __u32 slot, unsigned int delay_ms)
{
	const struct backend_record *record = &checks->tables->backend_records[slot];
	struct monitor *monitor = allocate(1, sizeof(*monitor));

	*monitor = (struct monitor){
		.probe = { .prober = &checks->prober,
			   .backend = record->address,
			   .on_done = on_probe_done },
		.checks = checks,
		.due = must_have(evtimer_new(checks->prober.base, on_due, monitor)),
		.verdict.health = record->health,
		.slot = slot,
	};
	schedule(monitor, delay_ms);
	return monitor;
}

static void monitor_free(struct monitor *monitor)
{
	if (!monitor)
		return;
	probe_cancel(&monitor->probe);
	event_free(monitor->due);
	free(monitor);
}

static void free_monitors(struct monitor **by_slot, size_t count)
{
	FOR_EACH(monitor, by_slot, count)
		monitor_free(*monitor);
	free(by_slot);
}

static struct monitor *take_monitor(struct checks *checks, __u32 slot,
				    const struct check_config *check)
{
	struct monitor *monitor = slot < checks->slot_count ? checks->by_slot[slot] : NULL;

	if (!monitor || !check_equal(monitor->probe.check, check))
		return NULL;
	checks->by_slot[slot] = NULL;
	return monitor;
}

void checks_follow(struct checks *checks, struct tables *tables, const struct config *config)
{
	struct monitor **by_slot = allocate(tables->size.backends, sizeof(struct monitor *));
	unsigned int started = 0;

	checks->tables = tables;

	FOR_EACH_SERVICE(id, tables) {
		const struct service_config *service =
			config_find_service(config, tables->service_records[id].name);

		if (service->check.kind == CHECK_NONE)
			continue;
		FOR_EACH_BACKEND(slot, tables, id) {
			struct monitor *monitor =
				take_monitor(checks, slot, &service->check)
					?: monitor_new(checks, slot,
						       started++ / FIRST_PROBES_PER_MS);

			monitor->probe.check = &service->check;
			monitor->probe.service_address =
				service_address_for(service, &monitor->probe.backend);
			by_slot[slot] = monitor;
		}
	}
	free_monitors(checks->by_slot, checks->slot_count);
	checks->by_slot = by_slot;
	checks->slot_count = tables->size.backends;
}

const char *checks_last_failure(const struct checks *checks, __u32 slot)
{
	return checks->by_slot[slot] ? checks->by_slot[slot]->last_failure : "";
}

struct checks *checks_new(struct event_base *base, void (*on_verdict)(void *), void *context)
{
	struct checks checks = { .prober.base = base,
				 .on_verdict = on_verdict,
				 .context = context };

	return duplicate(&checks, 1, sizeof(checks));
}

void checks_free(struct checks *checks)
{
	if (!checks)
		return;
	free_monitors(checks->by_slot, checks->slot_count);
	http_client_free(checks->prober.http);
	free(checks);
}
