// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
#include "agent/checks.h"

#include <search.h>
#include <sodium.h>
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

/* Probes for all the backends that would be probed alike, such as several names at one address. */
struct monitor {
	struct probe probe; /* first, so that a probe leads back to its monitor */
	struct checks *checks;
	struct event *due;
	struct verdict verdict;
	__u16 *slots;
	size_t slot_count;
	bool in_rhythm;
	char last_failure[64];
};

struct checks {
	struct prober prober;
	struct tables *tables;
	void *monitors; /* a search tree by target */
	struct monitor **by_slot;
	__u64 own_fault_logged_ms;
	void (*on_verdict)(void *);
	void *context;
};

static void schedule(struct monitor *monitor, unsigned int ms)
{
	struct timeval delay = duration_timeval(ms);

	event_add(monitor->due, &delay);
}

static void announce(struct monitor *monitor, __u32 slot)
{
	struct checks *checks = monitor->checks;
	struct backend_record *record = &checks->tables->backend_records[slot];
	const char *service = checks->tables->service_records[record->service].name;

	if (monitor->verdict.health == record->health || monitor->verdict.health == HEALTH_CHECKING)
		return;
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
	unsigned int wait_ms;

	if (result == PROBE_FAILED)
		snprintf(monitor->last_failure, sizeof(monitor->last_failure), "%s", why);
	if (result == PROBE_VOID)
		note_own_fault(monitor->checks, why);
	else
		monitor->verdict = verdict_after(monitor->verdict, probe->target.check,
						 result == PROBE_PASSED);
	FOR_EACH(slot, monitor->slots, monitor->slot_count)
		announce(monitor, *slot);
	/* First probes go out together, for a quick start. A short wait then spreads them out. */
	wait_ms = verdict_wait_ms(monitor->verdict, probe->target.check);
	schedule(monitor, monitor->in_rhythm ? wait_ms : randombytes_uniform(wait_ms));
	monitor->in_rhythm = true;
}

static void on_due(evutil_socket_t fd, short what, void *context)
{
	probe_start(context);
}

static struct monitor *monitor_new(struct checks *checks, enum health health, unsigned int delay_ms)
{
	struct monitor *monitor = allocate(1, sizeof(*monitor));

	*monitor = (struct monitor){
		.probe = { .prober = &checks->prober, .on_done = on_probe_done },
		.checks = checks,
		.due = must_have(evtimer_new(checks->prober.base, on_due, monitor)),
		.verdict.health = health,
	};
	schedule(monitor, delay_ms);
	return monitor;
}

static void monitor_free(void *entry)
{
	struct monitor *monitor = entry;

	probe_cancel(&monitor->probe);
	event_free(monitor->due);
	free(monitor->slots);
	free(monitor);
}

static int compare_targets(const void *left, const void *right)
{
	const struct probe_target *a = left, *b = right;

	return address_compare(&a->backend, &b->backend) ?: address_compare(&a->service_address, &b->service_address) ?:
		check_compare(a->check, b->check);
}

struct handover {
	void *old_monitors;
	unsigned int started;
};

static struct monitor *monitor_for(struct checks *checks, struct handover *handover,
				   const struct probe_target *target, enum health health)
{
	struct monitor **found = tfind(target, &checks->monitors, compare_targets), *monitor;

	if (found)
		return *found;
	found = tfind(target, &handover->old_monitors, compare_targets);
	monitor = found ? *found
			: monitor_new(checks, health, handover->started++ / FIRST_PROBES_PER_MS);
	tdelete(target, &handover->old_monitors, compare_targets);
	monitor->probe.target = *target;
	monitor->slot_count = 0;
	must_have(tsearch(monitor, &checks->monitors, compare_targets));
	return monitor;
}

void checks_follow(struct checks *checks, struct tables *tables, const struct config *config)
{
	struct handover handover = { checks->monitors };

	checks->monitors = NULL;
	checks->tables = tables;
	free(checks->by_slot);
	checks->by_slot = allocate(tables->size.backends, sizeof(struct monitor *));
	FOR_EACH_SERVICE(id, tables) {
		const struct service_config *service =
			config_find_service(config, tables->service_records[id].name);

		if (service->check.kind == CHECK_NONE)
			continue;
		FOR_EACH_BACKEND(slot, tables, id) {
			const struct backend_record *record = &tables->backend_records[slot];
			struct probe_target target = { &service->check, record->address,
						       service_address_for(service,
									   &record->address) };
			struct monitor *monitor =
				monitor_for(checks, &handover, &target, record->health);

			*APPEND(monitor->slots, monitor->slot_count) = slot;
			checks->by_slot[slot] = monitor;
		}
	}
	tdestroy(handover.old_monitors, monitor_free);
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
	tdestroy(checks->monitors, monitor_free);
	http_client_free(checks->prober.http);
	free(checks->by_slot);
	free(checks);
}
