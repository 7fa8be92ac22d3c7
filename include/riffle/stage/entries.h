/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* The search of a table of name entries, which limits and overrides use too. */
#pragma once

#include "riffle/tables.h"

static __always_inline const struct name_entry *find_entry(struct entry_table table, __u64 hash)
{
	__u32 place = table.start + hash_below(hash, table.places);

	for (__u32 probe = 0; probe < NAME_PROBES; probe++) {
		const struct name_entry *entry = LOOKUP(names, place + probe);

		if (unlikely(!entry) || entry->hash > (hash | NAME_FLAGS))
			break;
		if (entry->hash >= (hash & ~(__u64)NAME_FLAGS))
			return entry;
	}
	return NULL;
}
