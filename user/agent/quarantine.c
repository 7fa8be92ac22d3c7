/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
#include "agent/quarantine.h"

#include <string.h>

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

/* Once a key is listed, the quarantine that has the key's name holds the tenant that lists it. */
static bool holds(const struct agent *agent, const json_t *entry, const struct sighting *sighting)
{
	struct sighting held = { sighting->service };

	return sighting->tenant && !flag_at(entry, "listed") && entry_is_in_force(entry) &&
	       !identify(agent, text_at(entry, "query"), &held, &(struct error){ "" }) &&
	       held.tenant == sighting->tenant;
}

static size_t undo(struct agent *agent, const struct sighting *sighting, const char *tenant)
{
	const char *service = sighting->service->name, *name;
	json_t *page = json_copy(ledger_page(agent->ledger, QUARANTINES, service)), *entry;
	size_t undone = 0;

	json_object_foreach(page, name, entry) {
		if (strcmp(name, tenant) ? holds(agent, entry, sighting)
					 : entry_is_in_force(entry)) {
			ledger_write(agent->ledger, QUARANTINES, service, name, json_object());
			undone++;
		}
	}
	json_decref(page);
	return undone;
}

static int release(struct agent *agent, struct sighting *sighting, const char *query,
		   json_t **result, struct error *error)
{
	const char *service = sighting->service->name, *name = query;

	if (!entry_is_in_force(
		    json_object_get(ledger_page(agent->ledger, QUARANTINES, service), name))) {
		if (identify(agent, query, sighting, error))
			return -EINVAL;
		name = sighting->name.text;
	}
	if (!undo(agent, sighting, name))
		return fail(error, -ENOENT, "service \"%s\": tenant \"%s\" is not in quarantine",
			    service, name);
	*result = json_sprintf("service \"%s\": tenant \"%s\" is released", service, name);
	return 0;
}

static int confine(struct agent *agent, struct sighting *sighting, const json_t *request,
		   json_t **result, struct error *error)
{
	const struct service_config *service = sighting->service;
	const char *query = text_at(request, "tenant"), *name = sighting->name.text;
	const json_t *page = ledger_page(agent->ledger, QUARANTINES, service->name);
	json_int_t for_ms = integer_at(request, "for_ms");

	if (identify(agent, query, sighting, error))
		return -EINVAL;
	if (!sighting->decision.shard_size && !sighting->decision.tenant.quarantined)
		return fail(error, -ENOENT,
			    "service \"%s\" has unlisted: drop, so it drops \"%s\" already",
			    service->name, name);
	if (!json_object_get(page, name) && json_object_size(page) >= QUARANTINES_MAX)
		return fail(
			error, -ENOSPC,
			"service \"%s\" has had %d quarantines within a day, which is the limit",
			service->name, QUARANTINES_MAX);
	undo(agent, sighting, name);
	ledger_write(agent->ledger, QUARANTINES, service->name, name,
		     json_pack("{s:s, s:b, s:b, s:I}", "query", sighting->tenant ? name : query,
			       "listed", !!sighting->tenant, "drop", flag_at(request, "drop"),
			       "until_ms", for_ms ? (json_int_t)wall_clock_ms() + for_ms : 0));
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
	struct sighting sighting = { 0 };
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
		if (orders_entry_applies(service, entry))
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
