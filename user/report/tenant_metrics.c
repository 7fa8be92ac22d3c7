/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
#include "report/tenant_metrics.h"

#include "base/json.h"
#include "base/memory.h"
#include "report/metrics.h"

static void write_tenant(struct evbuffer *page, const char *metric, const char *service,
			 const json_t *tenant, long long value)
{
	evbuffer_add_printf(page, "riffle_%s{service=\"%s\",tenant=\"%s\"} %lld\n", metric,
			    metric_label(service).text,
			    metric_label(text_at(tenant, "tenant")).text, value);
}

static void write_top(struct evbuffer *page, const json_t *top)
{
	static const char *const rates[] = { "packets_per_second", "bytes_per_second",
					     "connections_per_second", "drops_per_second" };
	const json_t *tenant;
	size_t i;

	FOR_EACH(rate, rates, ARRAY_SIZE(rates)) {
		char *metric = format_text("top_tenant_%s", *rate);

		metric_describe(page, metric, "gauge",
				"Of the tenants with the most packets, from samples.");
		json_array_foreach(top, i, tenant)
			write_tenant(page, metric, text_at(tenant, "service"), tenant,
				     integer_at(tenant, *rate));
		free(metric);
	}
}

void tenant_metrics_write(struct evbuffer *page, const json_t *top, const json_t *services)
{
	static const char *const steps[] = { "gains", "returns" };
	const json_t *service, *shard;
	size_t i, j;

	write_top(page, top);
	metric_describe(page, "quarantined_tenants", "gauge", "Tenants in quarantine.");
	json_array_foreach(services, i, service)
		evbuffer_add_printf(page, "riffle_quarantined_tenants{service=\"%s\"} %zu\n",
				    metric_label(text_at(service, "name")).text,
				    json_array_size(json_object_get(service, "quarantines")));
	metric_describe(page, "hot_extra_backends", "gauge",
			"Members that a hot shard has gained.");
	json_array_foreach(services, i, service)
		json_array_foreach(json_object_get(json_object_get(service, "hot"), "shards"), j,
				   shard)
			write_tenant(page, "hot_extra_backends", text_at(service, "name"), shard,
				     (long long)json_array_size(
					     json_object_get(shard, "extra_backends")));
	metric_describe(page, "hot_steps_total", "counter",
			"Members gained and returned by hot shards.");
	json_array_foreach(services, i, service)
		FOR_EACH(step, steps, ARRAY_SIZE(steps))
			evbuffer_add_printf(
				page, "riffle_hot_steps_total{service=\"%s\",step=\"%s\"} %lld\n",
				metric_label(text_at(service, "name")).text, *step,
				integer_at(json_object_get(service, "hot"), *step));
}
