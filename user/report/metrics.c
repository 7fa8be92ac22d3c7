// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
#include "report/metrics.h"

#include "base/memory.h"
#include "datapath/counts.h"
#include "datapath/levels.h"
#include "datapath/transit.h"
#include "datapath/views.h"

/* Names have no control characters, so there is no newline to escape. */
struct metric_label metric_label(const char *name)
{
	struct metric_label escaped;
	char *at = escaped.text;

	for (; *name; *at++ = *name++)
		if (*name == '"' || *name == '\\')
			*at++ = '\\';
	*at = '\0';
	return escaped;
}

void metric_describe(struct evbuffer *page, const char *name, const char *type, const char *help)
{
	evbuffer_add_printf(page, "# HELP riffle_%s %s\n# TYPE riffle_%s %s\n", name, help, name,
			    type);
}

static void write_outcomes(struct evbuffer *page, const struct tables *tables,
			   const struct counts *counts, const char *name, bool bytes)
{
	metric_describe(page, name, "counter",
			bytes ? "Bytes of the frames received, by outcome."
			      : "Packets received, by outcome.");
	for (__u32 id = 0; id < tables->size.services; id++) {
		const char *service = tables->service_records[id].name;

		for (int outcome = 0; outcome < OUTCOME_COUNT; outcome++) {
			const struct count *count = OUTCOME_IN(&counts->services[id], outcome);

			if (outcome == OUTCOME_NOT_OURS ? id == NO_SERVICE : *service)
				evbuffer_add_printf(
					page, "riffle_%s{service=\"%s\",outcome=\"%s\"} %llu\n",
					name, metric_label(service).text, outcome_names[outcome],
					bytes ? count->bytes : count->packets);
		}
	}
}

enum backend_metric {
	BACKEND_PACKETS,
	BACKEND_BYTES,
	BACKEND_UP,
	BACKEND_SERVING,
	BACKEND_DRAINED
};

static const struct {
	const char *name, *type, *help;
} backend_metrics[] = {
	[BACKEND_PACKETS] = { "backend_packets_total", "counter",
			      "Packets forwarded to the backend." },
	[BACKEND_BYTES] = { "backend_bytes_total", "counter",
			    "Bytes forwarded, before encapsulation." },
	[BACKEND_UP] = { "backend_up", "gauge", "Whether the backend passes its check." },
	[BACKEND_SERVING] = { "backend_serving", "gauge", "Whether the backend takes new flows." },
	[BACKEND_DRAINED] = { "backend_drained", "gauge", "Whether the backend is drained." },
};

static void write_backends(struct evbuffer *page, const struct tables *tables,
			   const struct counts *counts, enum backend_metric metric)
{
	const char *name = backend_metrics[metric].name;

	metric_describe(page, name, backend_metrics[metric].type, backend_metrics[metric].help);
	FOR_EACH_SERVICE(id, tables) {
		struct metric_label service = metric_label(tables->service_records[id].name);

		FOR_EACH_BACKEND(slot, tables, id) {
			const struct backend_record *record = &tables->backend_records[slot];
			const __u64 values[] = {
				[BACKEND_PACKETS] = counts->backends[slot].packets,
				[BACKEND_BYTES] = counts->backends[slot].bytes,
				[BACKEND_UP] = backend_health(record) == HEALTH_UP,
				[BACKEND_SERVING] = views_is_serving(tables, slot),
				[BACKEND_DRAINED] = record->drained,
			};

			if (record->standing != STANDING_CONFIGURED)
				continue;

			evbuffer_add_printf(page, "riffle_%s{service=\"%s\",backend=\"%s\"} %llu\n",
					    name, service.text, metric_label(record->name).text,
					    values[metric]);
		}
	}
}

static __u64 count_pins(const struct tables *tables, __u32 id)
{
	__u64 pins = 0;

	FOR_EACH_BACKEND(slot, tables, id)
		pins += tables->backend_records[slot].pins;
	return pins;
}

static __u64 transit_seconds(const struct tables *tables, __u32 id)
{
	return (transit_remaining_ms(tables, id) + SECOND_MS - 1) / SECOND_MS;
}

static __u64 is_delayed(const struct tables *tables, __u32 id)
{
	return transit_is_delayed(tables, id);
}

static const struct service_gauge {
	const char *name, *help;
	__u64 (*read)(const struct tables *tables, __u32 id);
} service_gauges[] = {
	{ "pins", "Flows that are pinned.", count_pins },
	{ "transit_remaining_seconds", "Until the changes in transit have settled.",
	  transit_seconds },
	{ "transit_delayed", "Whether a full pin table has delayed them.", is_delayed },
};

static void write_service_gauge(struct evbuffer *page, const struct tables *tables,
				const struct service_gauge *gauge)
{
	metric_describe(page, gauge->name, "gauge", gauge->help);
	FOR_EACH_SERVICE(id, tables)
		evbuffer_add_printf(page, "riffle_%s{service=\"%s\"} %llu\n", gauge->name,
				    metric_label(tables->service_records[id].name).text,
				    gauge->read(tables, id));
}

static void write_gauge(struct evbuffer *page, const char *name, const char *help, size_t value)
{
	metric_describe(page, name, "gauge", help);
	evbuffer_add_printf(page, "riffle_%s %zu\n", name, value);
}

void metrics_write(struct evbuffer *page, const struct tables *tables, const struct counts *counts,
		   size_t peers)
{
	write_gauge(page, "max_pins", "The size of the pin table.", tables->settings.max_pins);
	write_gauge(page, "peers", "Peers that are connected.", peers);
	FOR_EACH(gauge, service_gauges, ARRAY_SIZE(service_gauges))
		write_service_gauge(page, tables, gauge);
	write_outcomes(page, tables, counts, "packets_total", false);
	write_outcomes(page, tables, counts, "bytes_total", true);
	metric_describe(page, "no_key_packets_total", "counter", "Packets with no readable key.");
	FOR_EACH_SERVICE(id, tables)
		evbuffer_add_printf(page, "riffle_no_key_packets_total{service=\"%s\"} %llu\n",
				    metric_label(tables->service_records[id].name).text,
				    counts->services[id].no_key.packets);
	for (size_t metric = 0; metric < ARRAY_SIZE(backend_metrics); metric++)
		write_backends(page, tables, counts, metric);
}
