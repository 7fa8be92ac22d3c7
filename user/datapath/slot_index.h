/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* Finds a backend's slot by its service, name and address. */
#pragma once

#include "datapath/tables.h"

struct slot_index {
	const struct tables *tables;
	void *tree;
};

/* Of every backend in the tables. */
struct slot_index slot_index_of(const struct tables *tables);
void slot_index_free(struct slot_index *index);

void slot_index_add(struct slot_index *index, __u32 slot);

/* NO_BACKEND if there is none. */
__u32 slot_index_find(const struct slot_index *index, __u32 id, const char *name,
		      const union address *address);
