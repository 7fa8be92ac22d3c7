/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
#include "agent/sampler.h"

#include <string.h>
#include <sys/param.h>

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
};

struct sampler {
	struct agent *agent;
	struct ring *ring;
	struct event *due;
	struct ranking *ranking;
	double packets; /* that the samples since the last look stand for */
	const struct service_config *services[SERVICE_IDS]; /* those met since then */
};

static const struct service_config *service_with_id(const struct agent *agent, __u32 id)
{
	const struct tables *tables = &agent->generation->tables;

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
	    (*service || (*service = service_with_id(sampler->agent, sample->service))))
		tenant = plan_tenant_at(sampler->agent->plan, *service, sample->listed_start);
	if (tenant) {
		identity = 1;
		for (const char *letter = tenant->name; *letter; letter++)
			identity = hash_mix(identity, *letter);
	}
	sampler->packets += (double)DICE_SIDES / sample->below;
	ranking_add(sampler->ranking, hash_again(identity, sample->service), sample);
}

void sampler_read(struct sampler *sampler)
{
	struct error error;

	if (!sampler->ring && ring_open(sampler->agent->generation, MAP_samples, on_sample, sampler,
					&sampler->ring, &error))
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
	double wanted;

	sampler_read(sampler);
	wanted = DICE_SIDES * MIN(1, PERIOD_MS * SAMPLES_PER_MS / (sampler->packets + 1));
	wanted = MAX(1, MIN(wanted, sampling->below * 1.06 + 8));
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
