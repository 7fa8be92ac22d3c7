// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
/*
 * Views are used in turn, so one is rewritten only 31 changes after it was left, and the agent
 * publishes at most once a millisecond. A packet is in the program for well under a microsecond.
 */
#include "datapath/views.h"

static bool should_hold(const struct backend_record *record)
{
	return record->reach == REACH_OK && record->health != HEALTH_CHECKING;
}

static bool should_serve(const struct backend_record *record)
{
	return should_hold(record) && record->health == HEALTH_UP;
}

/* Opening with only the quickest backends would send flows to them that must then move. */
static bool is_ready_to_open(const struct tables *tables, __u32 id)
{
	FOR_EACH_BACKEND(slot, tables, id) {
		const struct backend_record *record = &tables->backend_records[slot];

		if (record->health == HEALTH_CHECKING ||
		    (record->health == HEALTH_UP && record->reach == REACH_RESOLVING))
			return false;
	}
	return true;
}

static bool is_current(const struct tables *tables, __u32 id, __u32 view)
{
	FOR_EACH_BACKEND(slot, tables, id) {
		const struct backend_record *record = &tables->backend_records[slot];
		const struct backend *backend = &tables->backends[slot];

		if ((backend->serving >> view & 1) != should_serve(record) ||
		    (backend->holding >> view & 1) != should_hold(record))
			return false;
	}
	return true;
}

static void set_bit(__u32 *bits, __u32 view, bool value)
{
	__atomic_store_n(bits, (*bits & ~(1U << view)) | (__u32)value << view, __ATOMIC_RELAXED);
}

static void write_view(struct tables *tables, __u32 id, __u32 view)
{
	__u16 *last_resort = &tables->services[id].last_resort[view];

	*last_resort = NO_BACKEND;
	FOR_EACH_BACKEND(slot, tables, id) {
		const struct backend_record *record = &tables->backend_records[slot];

		set_bit(&tables->backends[slot].serving, view, should_serve(record));
		set_bit(&tables->backends[slot].holding, view, should_hold(record));
		if (*last_resort == NO_BACKEND && should_serve(record) && !record->weightless)
			*last_resort = slot;
	}
}

void views_publish(struct tables *tables)
{
	FOR_EACH_SERVICE(id, tables) {
		struct service_record *record = &tables->service_records[id];
		struct service *service = &tables->services[id];
		__u8 next = (service->view + 1) % VIEWS;

		record->open = record->open || is_ready_to_open(tables, id);
		if (!record->open || is_current(tables, id, service->view))
			continue;
		write_view(tables, id, next);
		__atomic_store_n(&service->view, next, __ATOMIC_RELEASE);
	}
}

bool views_is_serving(const struct tables *tables, __u32 slot)
{
	const struct backend_record *record = &tables->backend_records[slot];

	return tables->backends[slot].serving >> tables->services[record->service].view & 1 &&
	       !record->weightless;
}

bool views_are_open(const struct tables *tables)
{
	FOR_EACH_SERVICE(id, tables)
		if (!tables->service_records[id].open)
			return false;
	return true;
}
