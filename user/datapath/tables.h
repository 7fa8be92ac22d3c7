/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* One generation's tables, in plain memory or mapped from the kernel. */
#pragma once

#include "plan/plan.h"
#include "riffle/tables.h"

struct tables {
	struct program_settings settings;
#define X(name, entry) typeof(entry) *name;
	TABLES(X)
#undef X
	struct table_sizes size;
};

#define TABLE_ALLOCATE(tables, name, count) \
	((tables)->size.name = (count), (tables)->name = allocate(count, sizeof(*(tables)->name)))

/* Adds zeroed entries to a table that only this has allocated, and yields the index of the first.
 */
#define TABLE_EXTEND(tables, name, count) \
	((tables)->name = extend_array((tables)->name, (tables)->size.name, count, \
				       sizeof(*(tables)->name)), \
	 ((tables)->size.name += (count)) - (count))

#define FOR_EACH_SERVICE(id, tables) \
	for (__u32 id = 1; (id) < (tables)->size.services; (id)++) \
		if ((tables)->service_records[id].name[0])

#define FOR_EACH_BACKEND(slot, tables, service) \
	for (__u32 slot = (tables)->service_records[service].first_backend; (slot) != NO_BACKEND; \
	     (slot) = (tables)->backend_records[slot].next_backend)

/* What users see: the kernel's counters summed over CPUs, plus the records' offsets. */
struct counts {
	struct outcome_counts *services;
	struct count *backends;
};

/*
 * Builds the tables of a plan, with every view empty. Services and backends that are also in
 * `previous` keep their ids, slots, health and counts. A first generation passes empty tables.
 */
void tables_build(struct tables *tables, const struct plan *plan, const struct tables *previous,
		  const struct counts *counts);
void tables_free(struct tables *tables);

/* The id of the service with that name, or NO_SERVICE. */
__u32 tables_find_service(const struct tables *tables, const char *name);

static inline void count_add(struct count *sum, const struct count *more)
{
	sum->packets += more->packets;
	sum->bytes += more->bytes;
}
