/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/*
 * Views are used in turn, so one is rewritten only a dozen changes after it was left, and a change
 * takes the agent far longer than a packet spends in the program.
 */
#include "datapath/views.h"

#include <string.h>

enum level view_level(const struct tables *tables, __u32 slot, __u8 view)
{
	const struct backend *backend = &tables->backends[slot];

	return (backend->holding >> view & 1) + (backend->standby >> view & 1) +
	       (backend->serving >> view & 1);
}

static bool has_levels(const struct tables *tables, __u32 id, __u8 view, const __u8 *levels)
{
	FOR_EACH_BACKEND(slot, tables, id)
		if (view_level(tables, slot, view) != levels[slot])
			return false;
	return true;
}

static void set_bit(volatile __u16 *bits, __u8 view, bool value)
{
	if ((*bits >> view & 1) != value)
		*bits ^= 1 << view;
}

static void write_view(struct tables *tables, __u32 id, __u8 view, const __u8 *levels)
{
	const struct backend_record *records = tables->backend_records;
	__u16 last_resort = NO_BACKEND;

	FOR_EACH_BACKEND(slot, tables, id) {
		set_bit(&tables->backends[slot].holding, view, levels[slot] >= LEVEL_HOLDING);
		set_bit(&tables->backends[slot].standby, view, levels[slot] >= LEVEL_STANDBY);
		set_bit(&tables->backends[slot].serving, view, levels[slot] == LEVEL_SERVING);
		/* By name, so that peers choose the same. */
		if (levels[slot] == LEVEL_SERVING && !records[slot].spare &&
		    (last_resort == NO_BACKEND ||
		     strcmp(records[slot].name, records[last_resort].name) < 0))
			last_resort = slot;
	}
	tables->services[id].last_resort[view] = last_resort;
}

__u8 view_with(struct tables *tables, __u32 id, union phase phase, const __u8 *levels)
{
	__u16 wanted = 1 << phase.home.view | 1 << phase.settling.view | 1 << phase.next_view;
	__u8 *last = &tables->service_records[id].last_view;

	for (int view = 0; view < VIEWS; view++)
		if (wanted >> view & 1 && has_levels(tables, id, view, levels))
			return view;
	do
		*last = (*last + 1) % VIEWS;
	while ((wanted | tables->services[id].phase.views) >> *last & 1);
	write_view(tables, id, *last, levels);
	return *last;
}

bool views_is_serving(const struct tables *tables, __u32 slot)
{
	const struct service *service = &tables->services[tables->backend_records[slot].service];

	return view_level(tables, slot, service->phase.next_view) == LEVEL_SERVING;
}

bool views_can_serve(const struct tables *tables, __u32 id)
{
	return tables->services[id].last_resort[tables->services[id].phase.next_view] != NO_BACKEND;
}

bool views_are_open(const struct tables *tables)
{
	FOR_EACH_SERVICE(id, tables)
		if (!tables->service_records[id].open)
			return false;
	return true;
}
