/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* Builds a table of name entries. */
#pragma once

#include "datapath/tables.h"

struct entries {
	struct name_entry *all;
	size_t count;
};

/* `entry` comes with only its flags in `hash`. Entries with equal hashes are merged. */
void entries_add(struct entries *entries, __u64 hash, struct name_entry entry);

/* Appends them to `names`, and frees them. With none, the table has no places. */
struct entry_table entries_store(struct tables *tables, struct entries *entries);
