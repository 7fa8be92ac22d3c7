/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
#include "agent/sampler.h"

#include <string.h>
#include <sys/param.h>

#include "agent/trace.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/timer.h"
#include "datapath/ring.h"
#include "report/query.h"

enum {
	PERIOD_MS = 25,
	/* Enough to measure a tenant that has 2% of the packets to within 10%. */
	SAMPLES_PER_MS = 60,
	SAMPLES_AT_ONCE = 16384,
	BACKLOG_MAX = 1 << 17,
};

struct sampler {
	struct agent *agent;
	struct ring *ring;
	struct event *due;
	struct ranking *ranking;
	__u64 looked_ms;
	double packets; /* that the samples since the last look stand for */
	const struct service_config *services[SERVICE_IDS]; /* those met since then */
};

const struct service_config *service_of_sample(const struct agent *agent,
					       const struct sample *sample)
{
	const struct tables *tables = &agent->generation->tables;
	__u32 id = sample->service;

	return id < tables->size.services
		       ? config_find_service(agent->plan->config, tables->service_records[id].name)
		       : NULL;
}

/* A listed tenant is known by its name, since its place in the tables changes with the plan. */
static void on_sample(void *context, const void *record, size_t size)
{
	const struct sample *sample = record;
	struct sampler *sampler = context;
	const struct service_config **service = &sampler->services[sample->service % SERVICE_IDS];
	const struct tenant_config *tenant = NULL;
	__u64 identity = sample->tenant_hash;

	if (sample->listed_start &&
	    (*service || (*service = service_of_sample(sampler->agent, sample))))
		tenant = plan_tenant_at(sampler->agent->plan, *service, sample->listed_start);
	if (tenant) {
		identity = 1;
		for (const char *letter = tenant->name; *letter; letter++)
			identity = hash_mix(identity, *letter);
	}
	sampler->packets += (double)DICE_SIDES / sample->below;
	trace_add(sampler->agent->trace, sample);
	ranking_add(sampler->ranking, hash_again(identity, sample->service), sample);
}

/* What waits in the ring stands for all the time with no agent, so it says nothing of rates. */
static bool start_afresh(struct sampler *sampler)
{
	struct generation *generation = sampler->agent->generation;
	struct error error;

	if (ring_open(generation, MAP_samples, on_sample, sampler, &sampler->ring, &error))
		return false;
	ring_read(sampler->ring, BACKLOG_MAX);
	ranking_free(sampler->ranking);
	sampler->ranking = ranking_new(monotonic_ms());
	sampler->packets = 0;
	*generation->tables.sampling = (struct sampling){ .below = DICE_SIDES };
	return true;
}

void sampler_read(struct sampler *sampler)
{
	if (!sampler->ring && !start_afresh(sampler))
		return;
	memset(sampler->services, 0, sizeof(sampler->services));
	ring_read(sampler->ring, SAMPLES_AT_ONCE);
	ranking_advance(sampler->ranking, monotonic_ms());
}

/* It samples more densely only by degrees, since traffic comes in bursts. */
static void on_due(evutil_socket_t fd, short what, void *context)
{
	struct sampler *sampler = context;
	volatile struct sampling *sampling = sampler->agent->generation->tables.sampling;
	__u64 now_ms = monotonic_ms(), elapsed_ms = MAX(now_ms - sampler->looked_ms, PERIOD_MS);
	double wanted;

	sampler_read(sampler);
	sampler->looked_ms = now_ms;
	wanted = DICE_SIDES * MIN(1, (double)elapsed_ms * SAMPLES_PER_MS / (sampler->packets + 1));
	wanted = MAX(1, MIN(wanted, sampling->below * 1.03 + 4));
	if (sampling->below != (__u32)wanted)
		sampling->below = (__u32)wanted;
	sampling->taken = 0;
	sampler->packets = 0;
}

struct ranked *sampler_ranking(struct sampler *sampler, size_t *count)
{
	sampler_read(sampler);
	return ranking_list(sampler->ranking, count);
}

struct sampler *sampler_new(struct agent *agent)
{
	struct sampler *sampler = allocate(1, sizeof(*sampler));

	sampler->agent = agent;
	sampler->ranking = ranking_new(monotonic_ms());
	sampler->due = must_have(event_new(agent->base, -1, EV_PERSIST, on_due, sampler));
	timer_set(sampler->due, PERIOD_MS);
	return sampler;
}

void sampler_free(struct sampler *sampler)
{
	ring_close(sampler->ring);
	event_free(sampler->due);
	ranking_free(sampler->ranking);
	free(sampler);
}
