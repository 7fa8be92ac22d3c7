/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
#include "datapath/slot_index.h"

#include <search.h>
#include <stdio.h>
#include <string.h>

#include "base/memory.h"

static int compare_records(const void *left, const void *right)
{
	const struct backend_record *a = left, *b = right;
	int order = COMPARE(a->service, b->service) ?: strcmp(a->name, b->name);

	return order ?: address_compare(&a->address, &b->address);
}

void slot_index_add(struct slot_index *index, __u32 slot)
{
	must_have(tsearch(&index->tables->backend_records[slot], &index->tree, compare_records));
}

struct slot_index slot_index_of(const struct tables *tables)
{
	struct slot_index index = { tables };

	FOR_EACH_SERVICE(id, tables)
		FOR_EACH_BACKEND(slot, tables, id)
			slot_index_add(&index, slot);
	return index;
}

static void leave_record(void *record)
{
}

void slot_index_free(struct slot_index *index)
{
	tdestroy(index->tree, leave_record);
}

__u32 slot_index_find(const struct slot_index *index, __u32 id, const char *name,
		      const union address *address)
{
	struct backend_record wanted = { .address = *address, .service = id };
	struct backend_record **found;

	snprintf(wanted.name, sizeof(wanted.name), "%s", name);
	found = tfind(&wanted, &index->tree, compare_records);
	return found ? *found - index->tables->backend_records : NO_BACKEND;
}
