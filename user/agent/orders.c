/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
#include "agent/orders.h"

#include <string.h>

#include "base/json.h"
#include "base/memory.h"
#include "report/query.h"

int orders_question(const char *query, const struct service_config *service,
		    struct question *question, struct error *error)
{
	const char *content;

	if (service_find_tenant(service, query) || !query_is_flow(query))
		return query_parse_key(query, service, question, error);
	return query_parse_flow(query, question, &content, error)
		       ?: query_add_content(content, service, question, error);
}

/* An unlisted tenant's shard has only its extras here, since its row binds nobody. */
static size_t add_grown(struct growth *growth, const char *name, const json_t *entry, __u16 *extras)
{
	const struct service_config *service = growth->service;
	const struct service_plan *plan = plan_of(growth->plan, service);
	struct grown_shard shard = { service_find_tenant(service, name) };
	const json_t *extra;
	size_t i, count = 0;

	if (shard.tenant) {
		shard.size = shard.tenant->shard_size;
		memcpy(shard.members, plan->members + plan->starts[shard.tenant - service->tenants],
		       shard.size * sizeof(*shard.members));
	}
	json_array_foreach(json_object_get(entry, "extras"), i, extra) {
		const struct backend_config *backend =
			service_find_backend(service, json_string_value(extra) ?: "");

		if (backend && shard.size < service->hot.max_shard_size &&
		    growth_admits(growth, &shard, backend - service->backends))
			extras[count++] = shard.members[shard.size++] = backend - service->backends;
	}
	*APPEND(growth->others, growth->other_count) = shard;
	return count;
}

struct growth orders_growth(const struct ledger *ledger, const struct plan *plan,
			    const struct service_config *service)
{
	struct growth growth = { plan, service };
	const json_t *entry;
	const char *name;

	json_object_foreach(ledger_page(ledger, GROWTH, service->name), name, entry)
		if (entry_is_in_force(entry))
			add_grown(&growth, name, entry, (__u16[SHARD_SIZE_MAX]){ 0 });
	return growth;
}

static bool begin(struct amendment *amendment, const struct service_config *service,
		  const json_t *entry)
{
	*amendment = (struct amendment){ service };
	return entry_is_in_force(entry) &&
	       !orders_question(text_at(entry, "query"), service, &amendment->question,
				&(struct error){ "" });
}

struct amendment *orders_amendments(const struct ledger *ledger, const struct plan *plan,
				    size_t *count)
{
	struct amendment *all = NULL, amendment;
	const json_t *entry;
	const char *name;

	*count = 0;
	FOR_EACH(service, plan->config->services, plan->config->service_count) {
		json_t *quarantines = ledger_page(ledger, QUARANTINES, service->name);
		struct growth growth = { plan, service };

		json_object_foreach(quarantines, name, entry) {
			if (begin(&amendment, service, entry)) {
				amendment.kind =
					flag_at(entry, "drop") ? AMEND_DROP : AMEND_TO_SPARES;
				*APPEND(all, *count) = amendment;
			}
		}
		json_object_foreach(ledger_page(ledger, GROWTH, service->name), name, entry)
			if (!entry_is_in_force(json_object_get(quarantines, name)) &&
			    begin(&amendment, service, entry) &&
			    (amendment.extra_count =
				     add_grown(&growth, name, entry, amendment.extras)))
				*APPEND(all, *count) = amendment;
		free(growth.others);
	}
	return all;
}
