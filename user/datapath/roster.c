// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
#include "datapath/roster.h"

#include <stdio.h>
#include <string.h>

#include "base/memory.h"

struct builder {
	struct tables *tables;
	const struct tables *previous;
	const struct counts *counts;
	__u32 last_id, last_slot; /* the last that were handed out */
};

static struct count restarted(struct count offset, const struct count *shown)
{
	return (struct count){ offset.packets - shown->packets, offset.bytes - shown->bytes };
}

/* Every id and slot starts out free, with its counts at zero. */
static void vacate(const struct builder *builder)
{
	const struct tables *previous = builder->previous;
	struct tables *tables = builder->tables;

	for (__u32 id = 0; id < previous->size.service_records; id++)
		for (int outcome = OUTCOME_NOT_OURS; outcome < OUTCOME_COUNT; outcome++)
			*OUTCOME_IN(&tables->service_records[id].count_offsets, outcome) =
				restarted(*OUTCOME_IN(&previous->service_records[id].count_offsets,
						      outcome),
					  OUTCOME_IN(&builder->counts->services[id], outcome));
	if (previous->size.service_records)
		tables->service_records[NO_SERVICE] = previous->service_records[NO_SERVICE];
	for (__u32 slot = 0; slot < previous->size.backend_records; slot++)
		tables->backend_records[slot].count_offset =
			restarted(previous->backend_records[slot].count_offset,
				  &builder->counts->backends[slot]);
}

static __u32 new_id(struct builder *builder)
{
	const struct tables *previous = builder->previous;

	while (++builder->last_id < previous->size.service_records &&
	       previous->service_records[builder->last_id].name[0])
		continue;
	return builder->last_id;
}

static __u16 new_slot(struct builder *builder)
{
	const struct tables *previous = builder->previous;

	while (++builder->last_slot < previous->size.backend_records &&
	       previous->backend_records[builder->last_slot].service != NO_SERVICE)
		continue;
	return builder->last_slot;
}

static void enrol_backend(struct builder *builder, __u16 *slot,
			  const struct backend_config *backend)
{
	struct backend_record *record;

	*slot = new_slot(builder);
	record = &builder->tables->backend_records[*slot];
	snprintf(record->name, sizeof(record->name), "%s", backend->name);
	record->address = backend->address;
}

/* A departed backend's counts go to its namesake at a new address, or else to the service. */
static void keep_backend(struct builder *builder, struct enrolled_service *enrolled,
			 const struct service_config *service, __u32 slot)
{
	const struct backend_record *record = &builder->previous->backend_records[slot];
	const struct backend_config *backend = service_find_backend(service, record->name);
	const struct count *count = &builder->counts->backends[slot];
	struct tables *tables = builder->tables;
	__u16 *kept;

	if (!backend) {
		count_add(&tables->service_records[enrolled->id].count_offsets.forwarded, count);
		return;
	}
	kept = &enrolled->slots[backend - service->backends];
	if (address_equal(&backend->address, &record->address)) {
		*kept = slot;
		tables->backend_records[slot] = *record;
		tables->backends[slot] = builder->previous->backends[slot];
		tables->backends[slot].serving = tables->backends[slot].holding = 0;
	} else {
		enrol_backend(builder, kept, backend);
		count_add(&tables->backend_records[*kept].count_offset, count);
	}
}

static void enrol_backends(struct builder *builder, struct enrolled_service *enrolled,
			   const struct service_config *service)
{
	__u16 *link = &builder->tables->service_records[enrolled->id].first_backend;

	for (size_t i = 0; i < service->backend_count; i++) {
		struct backend_record *record;

		if (enrolled->slots[i] == NO_BACKEND)
			enrol_backend(builder, &enrolled->slots[i], &service->backends[i]);
		record = &builder->tables->backend_records[enrolled->slots[i]];
		record->service = enrolled->id;
		record->weightless = !service->backends[i].weight;
		if (record->tunnelled != (service->forward != FORWARD_L2))
			record->reach = REACH_RESOLVING;
		record->tunnelled = service->forward != FORWARD_L2;
		if (service->check.kind == CHECK_NONE)
			record->health = HEALTH_UP;
		*link = enrolled->slots[i];
		link = &record->next_backend;
	}
	*link = NO_BACKEND;
}

static void enrol_service(struct builder *builder, struct enrolled_service *enrolled,
			  const struct service_config *service)
{
	const struct tables *previous = builder->previous;
	struct service_record *records = builder->tables->service_records;

	enrolled->id = tables_find_service(previous, service->name);
	enrolled->slots = allocate(service->backend_count, sizeof(*enrolled->slots));
	if (enrolled->id == NO_SERVICE) {
		enrolled->id = new_id(builder);
		snprintf(records[enrolled->id].name, NAME_SIZE, "%s", service->name);
	} else {
		records[enrolled->id] = previous->service_records[enrolled->id];
		FOR_EACH_BACKEND(slot, previous, enrolled->id)
			keep_backend(builder, enrolled, service, slot);
	}
	enrol_backends(builder, enrolled, service);
}

/* The tables never shrink, so that the counters past their end are known to be zero. */
static __u32 size_needed(__u32 previous_size, __u32 last_used)
{
	return previous_size > last_used ? previous_size : last_used + 1;
}

void roster_build(struct roster *roster, struct tables *tables, const struct config *config,
		  const struct tables *previous, const struct counts *counts)
{
	struct builder builder = { tables, previous, counts, NO_SERVICE, NO_BACKEND };

	TABLE_ALLOCATE(tables, service_records, SERVICE_IDS);
	TABLE_ALLOCATE(tables, backend_records, BACKEND_SLOTS);
	TABLE_ALLOCATE(tables, backends, BACKEND_SLOTS);
	vacate(&builder);
	roster->count = config->service_count;
	roster->services = allocate(roster->count, sizeof(*roster->services));
	for (size_t i = 0; i < roster->count; i++)
		enrol_service(&builder, &roster->services[i], &config->services[i]);
	tables->size.service_records = size_needed(previous->size.service_records, builder.last_id);
	tables->size.backend_records =
		size_needed(previous->size.backend_records, builder.last_slot);
	tables->size.backends = tables->size.backend_records;
}

void roster_free(struct roster *roster)
{
	FOR_EACH(service, roster->services, roster->count)
		free(service->slots);
	free(roster->services);
}
