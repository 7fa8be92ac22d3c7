/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
#include "datapath/overrides.h"

#include "base/json.h"
#include "base/log.h"

void override_drain(struct tables *tables, __u32 slot, bool drained, __u64 changed_ms)
{
	struct backend_record *record = &tables->backend_records[slot];

	if (record->drained != drained)
		log_line("service \"%s\": backend \"%s\" is %s",
			 tables->service_records[record->service].name, record->name,
			 drained ? "drained" : "undrained");
	record->drained = drained;
	record->drain_changed_ms = changed_ms;
}

json_t *overrides_export(const struct tables *tables)
{
	json_t *services = json_object();

	FOR_EACH_SERVICE(id, tables) {
		json_t *backends = json_object();

		FOR_EACH_BACKEND(slot, tables, id) {
			const struct backend_record *record = &tables->backend_records[slot];

			if (record->standing == STANDING_CONFIGURED && record->drain_changed_ms)
				json_object_set_new(
					backends, record->name,
					json_pack("{s:b, s:I}", "drained", record->drained,
						  "changed_ms",
						  (json_int_t)record->drain_changed_ms));
		}
		if (json_object_size(backends))
			json_object_set(services, tables->service_records[id].name, backends);
		json_decref(backends);
	}
	return services;
}

bool overrides_merge(struct tables *tables, const json_t *overrides)
{
	bool changed = false;

	FOR_EACH_SERVICE(id, tables) {
		const json_t *backends =
			json_object_get(overrides, tables->service_records[id].name);

		FOR_EACH_BACKEND(slot, tables, id) {
			const struct backend_record *record = &tables->backend_records[slot];
			const json_t *drain = json_object_get(backends, record->name);
			__u64 changed_ms = integer_at(drain, "changed_ms");

			if (record->standing == STANDING_CONFIGURED &&
			    changed_ms > record->drain_changed_ms) {
				override_drain(tables, slot, flag_at(drain, "drained"), changed_ms);
				changed = true;
			}
		}
	}
	return changed;
}
