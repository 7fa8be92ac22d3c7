/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
#include "agent/trace.h"

#include <string.h>
#include <sys/param.h>

#include "agent/sampler.h"
#include "agent/top.h"
#include "base/json.h"
#include "base/memory.h"
#include "datapath/counts.h"
#include "report/explain.h"
#include "report/query.h"

enum {
	SAMPLES_KEPT = 8192, /* more than come between two requests */
	PACKETS_AT_ONCE = 200
};

struct trace {
	__u64 count;
	struct sample samples[SAMPLES_KEPT];
};

struct filter {
	const struct service_config *service;
	const char *tenant, *backend;
	int outcome; /* OUTCOME_COUNT for any */
	struct prefix addresses;
};

void trace_add(struct trace *trace, const struct sample *sample)
{
	if (trace)
		memcpy(&trace->samples[trace->count++ % SAMPLES_KEPT], sample,
		       offsetof(struct sample, key) + sample->key_length);
}

static int read_filter(const struct agent *agent, const json_t *request, struct filter *filter,
		       struct error *error)
{
	const char *outcome = text_at(request, "outcome");

	*filter = (struct filter){ .tenant = text_at(request, "tenant"),
				   .backend = text_at(request, "backend") };
	while (filter->outcome < OUTCOME_COUNT &&
	       strcmp(outcome_names[filter->outcome], outcome) != 0)
		filter->outcome++;
	if (*outcome && filter->outcome == OUTCOME_COUNT)
		return fail(error, -EINVAL,
			    "\"%s\" is not an outcome such as forwarded or shard_down", outcome);
	if (*text_at(request, "address") &&
	    prefix_parse(text_at(request, "address"), &filter->addresses, error))
		return -EINVAL;
	return *text_at(request, "service")
		       ? config_choose_service(agent->plan->config, text_at(request, "service"),
					       &filter->service, error)
		       : 0;
}

static bool is_within(const union address *address, const struct prefix *prefix)
{
	struct prefix its = prefix_of(address, prefix->bits);

	return address_equal(&its.address, &prefix->address);
}

/* All that can be told without working out the tenant's name. */
static bool may_match(const struct tables *tables, const struct filter *filter,
		      const struct sample *sample)
{
	return sample->backend < tables->size.backends &&
	       (filter->outcome == OUTCOME_COUNT || filter->outcome == sample->outcome) &&
	       (!*filter->backend ||
		!strcmp(filter->backend, tables->backend_records[sample->backend].name)) &&
	       (is_within(&sample->flow.source, &filter->addresses) ||
		is_within(&sample->flow.destination, &filter->addresses));
}

static json_t *packet_json(const struct tables *tables, const struct sample *sample,
			   const struct sighting *sighting)
{
	char *flow = query_text(&sample->flow, sample->key, 0);
	json_t *shard = shard_names(tables, &sighting->decision), *packet;

	packet = json_pack("{s:s, s:b, s:i, s:s, s:s, s:o, s:s?, s:s}", "flow", flow, "syn",
			   sample->opens, "bytes", sample->frame_bytes, "service",
			   sighting->service->name, "tenant", sighting->name.text, "shard", shard,
			   "backend",
			   sample->backend ? tables->backend_records[sample->backend].name : NULL,
			   "outcome", outcome_names[sample->outcome % OUTCOME_COUNT]);
	free(flow);
	return packet;
}

int trace_request(struct agent *agent, const json_t *request, json_t **result, struct error *error)
{
	const struct tables *tables = &agent->generation->tables;
	struct sighting sighting;
	struct filter filter;
	struct trace *trace;
	json_t *packets;
	__u64 next;

	if (read_filter(agent, request, &filter, error))
		return -EINVAL;
	sampler_read(agent->sampler);
	trace = agent->trace = agent->trace ?: allocate(1, sizeof(*trace));
	packets = json_array();
	next = json_object_get(request, "next") ? (__u64)integer_at(request, "next") : trace->count;
	for (next = MAX(next, trace->count - MIN(trace->count, SAMPLES_KEPT));
	     next < trace->count && json_array_size(packets) < PACKETS_AT_ONCE; next++) {
		const struct sample *sample = &trace->samples[next % SAMPLES_KEPT];

		if (may_match(tables, &filter, sample) &&
		    sighting_of_sample(agent, sample, &sighting) &&
		    (!filter.service || filter.service == sighting.service) &&
		    (!*filter.tenant || !strcmp(filter.tenant, sighting.name.text)))
			json_array_append_new(packets, packet_json(tables, sample, &sighting));
	}
	*result = json_pack("{s:I, s:o}", "next", (json_int_t)trace->count, "packets", packets);
	return 0;
}
