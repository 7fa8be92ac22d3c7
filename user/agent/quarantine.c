/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
#include "agent/quarantine.h"

#include "agent/orders.h"
#include "agent/top.h"
#include "base/json.h"
#include "base/log.h"
#include "base/memory.h"

enum {
	QUARANTINES_MAX = 10000 /* for a service, with those lately released */
};

/* A service need not be named if it is the only one, or the only one that lists the tenant. */
static int choose_service(const struct config *config, const json_t *request,
			  const struct service_config **chosen, struct error *error)
{
	const char *name = json_string_value(json_object_get(request, "service"));
	size_t listing = 0;

	FOR_EACH(service, config->services, config->service_count) {
		if (service_find_tenant(service, text_at(request, "tenant"))) {
			*chosen = service;
			listing++;
		}
	}
	return !name && listing == 1 ? 0 : config_choose_service(config, name, chosen, error);
}

static int identify(const struct agent *agent, const char *query, struct sighting *sighting,
		    struct error *error)
{
	if (sighting->service->parts == PART(KEY_FLOW))
		return fail(error, -EINVAL, "service \"%s\" has key: flow, so it has no tenants",
			    sighting->service->name);
	if (orders_question(query, sighting->service, &sighting->question, error))
		return -EINVAL;
	sighting_complete(agent, sighting);
	return 0;
}

static int release(struct agent *agent, struct sighting *sighting, const char *query,
		   json_t **result, struct error *error)
{
	const char *service = sighting->service->name, *name = query;
	const json_t *page = ledger_page(agent->ledger, QUARANTINES, service);

	if (!entry_is_in_force(json_object_get(page, name))) {
		if (identify(agent, query, sighting, error))
			return -EINVAL;
		name = sighting->name.text;
	}
	if (!entry_is_in_force(json_object_get(page, name)))
		return fail(error, -ENOENT, "service \"%s\": tenant \"%s\" is not in quarantine",
			    service, name);
	ledger_write(agent->ledger, QUARANTINES, service, name, json_object());
	*result = json_sprintf("service \"%s\": tenant \"%s\" is released", service, name);
	return 0;
}

static int confine(struct agent *agent, struct sighting *sighting, const json_t *request,
		   json_t **result, struct error *error)
{
	const struct service_config *service = sighting->service;
	const char *query = text_at(request, "tenant"), *name = sighting->name.text;
	json_int_t for_ms = integer_at(request, "for_ms");

	if (identify(agent, query, sighting, error))
		return -EINVAL;
	if (json_object_size(ledger_page(agent->ledger, QUARANTINES, service->name)) >=
	    QUARANTINES_MAX)
		return fail(
			error, -ENOSPC,
			"service \"%s\" has had %d quarantines within a day, which is the limit",
			service->name, QUARANTINES_MAX);
	ledger_write(agent->ledger, QUARANTINES, service->name, name,
		     json_pack("{s:s, s:b, s:I}", "query", sighting->tenant ? name : query, "drop",
			       flag_at(request, "drop"), "until_ms",
			       for_ms ? (json_int_t)wall_clock_ms() + for_ms : 0));
	*result = json_sprintf("service \"%s\": tenant \"%s\" is %s%s%s", service->name, name,
			       flag_at(request, "drop") ? "dropped"
			       : service->spare_count	? "moved to the spares"
							: "dropped, since there are no spares",
			       for_ms ? ", for " : "", for_ms ? duration_text(for_ms).text : "");
	return 0;
}

int quarantine_request(struct agent *agent, const json_t *request, json_t **result,
		       struct error *error)
{
	struct sighting sighting;
	int err = choose_service(agent->plan->config, request, &sighting.service, error);

	if (!err && flag_at(request, "release"))
		err = release(agent, &sighting, text_at(request, "tenant"), result, error);
	else if (!err)
		err = confine(agent, &sighting, request, result, error);
	if (!err)
		log_line("%s", json_string_value(*result));
	return err ?: ledger_commit(agent->ledger, error);
}

json_t *quarantines_report(const struct agent *agent, const struct service_config *service)
{
	json_t *report = json_array();
	const json_t *entry;
	const char *name;

	json_object_foreach(ledger_page(agent->ledger, QUARANTINES, service->name), name, entry)
		if (entry_is_in_force(entry))
			json_array_append_new(
				report,
				json_pack("{s:s, s:s, s:o?}", "tenant", name, "action",
					  flag_at(entry, "drop") || !service->spare_count
						  ? "drop"
						  : "spares",
					  "until",
					  integer_at(entry, "until_ms")
						  ? json_integer(integer_at(entry, "until_ms") /
								 SECOND_MS)
						  : NULL));
	return report;
}
