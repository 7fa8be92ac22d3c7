/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
#include "agent/drains.h"

#include <string.h>
#include <sys/param.h>

#include "agent/reconcile.h"
#include "base/json.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/state_file.h"
#include "datapath/levels.h"
#include "datapath/overrides.h"
#include "datapath/transit.h"
#include "datapath/views.h"
#include "peers/peers.h"

#define DRAINS_FILE "drains.json"

enum {
	DRAINS_FILE_VERSION = 1
};

int drains_save(const struct tables *tables, const char *state_dir, struct error *error)
{
	json_t *drains = overrides_export(tables), *content = json_pack("{s:o}", "drains", drains);
	int err = json_object_size(drains) ? state_file_write(state_dir, DRAINS_FILE,
							      DRAINS_FILE_VERSION, content, error)
					   : state_file_remove(state_dir, DRAINS_FILE, error);

	json_decref(content);
	if (err)
		error_prefix(error, "drains are in force, but would not outlast a reboot: ");
	return err;
}

void drains_restore(struct tables *tables, const char *state_dir)
{
	struct error error;
	json_t *content;
	int err = state_file_read(state_dir, DRAINS_FILE, DRAINS_FILE_VERSION, &content, &error);

	if (err && err != -ENOENT)
		log_line("%s; going on without its drains", error.text);
	overrides_merge(tables, json_object_get(content, "drains"));
	json_decref(content);
}

static bool is_called(const char *label, const char *word)
{
	return label && !strcmp(label, word);
}

/* A removed backend, or one at its former address, is chosen too: it may still have flows. */
static bool choose_in(const struct tables *tables, const struct service_config *service,
		      const char *word, bool is_zone, bool *chosen)
{
	union address address;
	bool is_address = address_parse(word, &address), found = false;
	size_t nth = 0;

	FOR_EACH_BACKEND(slot, tables, tables_find_service(tables, service->name)) {
		const struct backend_record *record = &tables->backend_records[slot];
		const struct backend_config *backend =
			nth < service->backend_count ? &service->backends[nth++]
						     : service_find_backend(service, record->name);

		if (is_zone ? backend && is_called(backend->zone, word)
			    : is_called(record->name, word) ||
				      (backend && is_called(backend->host, word)) ||
				      (is_address && address_equal(&address, &record->address)))
			found = chosen[slot] = true;
	}
	return found;
}

/* Marks, by slot, the backends that have this name or address, or else this zone. */
static bool choose(const struct agent *agent, const struct service_config *only, const char *word,
		   bool is_zone, bool *chosen)
{
	const struct config *config = agent->plan->config;
	bool found = false;

	FOR_EACH(service, config->services, config->service_count)
		if (!only || only == service)
			found |= choose_in(&agent->generation->tables, service, word, is_zone,
					   chosen);
	return found;
}

static int choose_all(const struct agent *agent, const json_t *request, bool *chosen,
		      struct error *error)
{
	/* A backend that is removed during a wait is forgotten only once it has no flows. */
	bool only_asks = !json_object_get(request, "drained");
	const struct service_config *only = NULL;
	const json_t *word;
	size_t i;

	if (*text_at(request, "service") &&
	    config_choose_service(agent->plan->config, text_at(request, "service"), &only, error))
		return -ENOENT;
	for (int is_zone = 0; is_zone <= 1; is_zone++)
		json_array_foreach(json_object_get(request, is_zone ? "zones" : "backends"), i,
				   word)
			if (!choose(agent, only, json_string_value(word) ?: "", is_zone, chosen) &&
			    (is_zone || !only_asks))
				return fail(error, -ENOENT,
					    "there is no %s \"%s\", so nothing changed",
					    is_zone ? "zone" : "backend",
					    json_string_value(word) ?: "");
	return 0;
}

static void warn_of_emptied_shards(const struct tables *tables, __u32 id, json_t *warnings)
{
	static const char *const consequences[] = {
		[SHARD_DOWN_HOLD] = "their drained members go on taking new connections",
		[SHARD_DOWN_DROP] = "their tenants' new connections are dropped",
		[SHARD_DOWN_REHASH] = "their tenants are rehashed over the fleet",
		[SHARD_DOWN_SPARES] = "their tenants borrow the spares",
	};
	__u8 levels[BACKEND_SLOTS];
	size_t emptied = levels_wanted(tables, id, levels);

	if (emptied)
		json_array_append_new(
			warnings,
			json_sprintf(
				"service \"%s\": this leaves no member in %zu of its shards, so %s",
				tables->service_records[id].name, emptied,
				consequences[tables->services[id].layouts[0].when_shard_down]));
}

static json_t *set_drains(struct agent *agent, const bool *chosen, bool drained)
{
	struct tables *tables = &agent->generation->tables;
	json_t *warnings = json_array();
	struct error error;

	FOR_EACH_SERVICE(id, tables) {
		bool any = false;

		FOR_EACH_BACKEND(slot, tables, id) {
			if (chosen[slot] &&
			    tables->backend_records[slot].standing == STANDING_CONFIGURED)
				override_drain(
					tables, slot, drained,
					MAX(wall_clock_ms(),
					    tables->backend_records[slot].drain_changed_ms + 1));
			any |= chosen[slot];
		}
		if (any && drained)
			warn_of_emptied_shards(tables, id, warnings);
	}
	if (drains_save(tables, agent->state_dir, &error))
		json_array_append_new(warnings, json_string(error.text));
	peers_share_overrides(agent->peers);
	reconcile_now(agent);
	return json_pack("{s:o}", "warnings", warnings);
}

/* A shard whose other members are only down may yet recover, so that is no reason to give up. */
static int check_worth_waiting(const struct tables *tables, __u32 id, const bool *chosen,
			       struct error *error)
{
	__u8 levels[BACKEND_SLOTS];
	bool any_stands_by = false;

	FOR_EACH_BACKEND(slot, tables, id) {
		const struct backend_record *record = &tables->backend_records[slot];

		if (!chosen[slot] || record->standing != STANDING_CONFIGURED)
			continue;
		if (!record->drained)
			return fail(error, -ECANCELED, "backend \"%s\" is no longer drained",
				    record->name);
		any_stands_by |= view_level(tables, slot, tables->services[id].phase.next_view) ==
				 LEVEL_STANDBY;
	}
	if (!any_stands_by)
		return 0;
	levels_at_best(tables, id, levels);
	FOR_EACH_BACKEND(slot, tables, id)
		if (chosen[slot] && levels[slot] == LEVEL_STANDBY)
			return fail(
				error, -EDEADLK,
				"service \"%s\": backend \"%s\" stays drained, but will not become safe to stop while all of one of its shards is drained; undrain another member, or remove it from the configuration",
				tables->service_records[id].name,
				tables->backend_records[slot].name);
	return 0;
}

static int report_use(const struct tables *tables, const bool *chosen, json_t **result,
		      struct error *error)
{
	json_int_t in_use = 0, remaining_ms = 0;

	FOR_EACH_SERVICE(id, tables) {
		int err = check_worth_waiting(tables, id, chosen, error);

		if (err)
			return err;
		FOR_EACH_BACKEND(slot, tables, id) {
			if (chosen[slot] && may_have_flows(tables, slot)) {
				in_use++;
				remaining_ms = MAX(remaining_ms,
						   (json_int_t)transit_remaining_ms(tables, id));
			}
		}
	}
	*result = json_pack("{s:I, s:I}", "in_use", in_use, "remaining_ms", remaining_ms);
	return 0;
}

int drains_request(struct agent *agent, const json_t *request, json_t **result, struct error *error)
{
	bool chosen[BACKEND_SLOTS] = { 0 };
	int err = choose_all(agent, request, chosen, error);

	if (err || !json_object_get(request, "drained"))
		return err ?: report_use(&agent->generation->tables, chosen, result, error);
	*result = set_drains(agent, chosen, flag_at(request, "drained"));
	return 0;
}
