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

/* Marks, by slot, the backends that have this name or address, or else this zone. */
static bool choose(const struct agent *agent, const struct service_config *only, const char *word,
		   bool is_zone, bool *chosen)
{
	const struct tables *tables = &agent->generation->tables;
	union address address;
	bool is_address = !is_zone && address_parse(word, &address), found = false;

	FOR_EACH_SERVICE(id, tables) {
		const struct service_config *service =
			config_find_service(agent->plan->config, tables->service_records[id].name);

		for (size_t i = 0; (!only || only == service) && i < service->backend_count; i++) {
			const char *label =
				is_zone ? service->backends[i].zone : service->backends[i].name;
			__u32 slot = tables_slot_of(tables, id, i);

			if ((label && !strcmp(label, word)) ||
			    (is_address &&
			     address_equal(&address, &tables->backend_records[slot].address)))
				found = chosen[slot] = true;
		}
	}
	return found;
}

static int choose_all(const struct agent *agent, const json_t *request, bool *chosen,
		      struct error *error)
{
	const struct service_config *only = NULL;
	const json_t *word;
	size_t i;

	if (*text_at(request, "service") &&
	    config_choose_service(agent->plan->config, text_at(request, "service"), &only, error))
		return -ENOENT;
	for (int is_zone = 0; is_zone <= 1; is_zone++)
		json_array_foreach(json_object_get(request, is_zone ? "zones" : "backends"), i,
				   word)
			if (!choose(agent, only, json_string_value(word) ?: "", is_zone, chosen))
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
			if (chosen[slot])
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

static int report_use(const struct tables *tables, const bool *chosen, json_t **result,
		      struct error *error)
{
	json_int_t in_use = 0, remaining_ms = 0;

	for (__u32 slot = 0; slot < tables->size.backends; slot++) {
		const struct backend_record *record = &tables->backend_records[slot];

		if (chosen[slot] && !record->drained)
			return fail(error, -ECANCELED, "backend \"%s\" is no longer drained",
				    record->name);
		if (chosen[slot] && may_have_flows(tables, slot)) {
			in_use++;
			remaining_ms =
				MAX(remaining_ms,
				    (json_int_t)transit_remaining_ms(tables, record->service));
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
