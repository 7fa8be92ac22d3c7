/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
#include "datapath/content_keys.h"

#include <string.h>
#include <sys/param.h>

#include "base/memory.h"
#include "datapath/decide.h"
#include "riffle/text.h"

struct entries {
	struct name_entry root, *all;
	size_t count;
};

static void set_payload(struct service *service, const struct payload_key *payload)
{
	service->payload_offset = payload->offset;
	service->payload_length = payload->length;
	for (size_t back = 0; back < payload->length; back++)
		service->payload_mask[back / 8] |= (__u64)payload->mask[payload->length - 1 - back]
						   << (56 - back % 8 * 8);
}

/* `entry` comes with only its flags in `hash`. */
static void add_entry(struct entries *entries, __u64 hash, struct name_entry entry)
{
	entry.hash |= hash & ~(__u64)NAME_FLAGS;
	*APPEND(entries->all, entries->count) = entry;
}

/* Each zone above it gets an entry too, which says that the search goes on. */
static void add_zone(const struct tables *tables, struct entries *entries, struct text zone,
		     struct name_entry entry)
{
	__u32 starts[LABELS_MAX], depth = 0;
	__u64 hash = tables->settings.tenant_key.first;

	for (__u32 at = zone.start; at < zone.end; at += 1 + zone.base[at])
		starts[depth++] = at;
	for (__u32 label = depth; label--; zone.end = starts[label]) {
		hash = hash_label(hash, text_part(zone, starts[label], zone.end));
		add_entry(entries, hash, label ? (struct name_entry){ NAME_HAS_CHILDREN } : entry);
	}
	if (!depth && entry.shard_size)
		entries->root = entry;
}

static void add_match(const struct tables *tables, const struct service *service,
		      struct entries *entries, const struct name_match *match,
		      struct name_entry entry)
{
	__u8 padded[16 + NAME_SIZE] = { 0 };

	memcpy(padded + 16, match->bytes, match->length);
	if (service->parts & PART(KEY_DNS)) {
		add_zone(tables, entries,
			 (struct text){ padded, padded + sizeof(padded), 16, 16 + match->length },
			 entry);
	} else {
		add_entry(entries, decide_key_hash(tables, service, padded + 16, match->length),
			  entry);
	}
}

static int compare_hashes(const void *a, const void *b)
{
	return COMPARE(((const struct name_entry *)a)->hash, ((const struct name_entry *)b)->hash);
}

static void merge_equals(struct entries *entries)
{
	size_t kept = 0;

	sort_array(entries->all, entries->count, sizeof(*entries->all), compare_hashes);
	FOR_EACH(entry, entries->all, entries->count) {
		struct name_entry *last = &entries->all[kept ? kept - 1 : 0];
		__u64 hash = last->hash | entry->hash;

		if (!kept || (last->hash ^ entry->hash) > NAME_FLAGS) {
			entries->all[kept++] = *entry;
			continue;
		}
		if (entry->shard_size)
			*last = *entry;
		last->hash = hash;
	}
	entries->count = kept;
}

/* Returns whether each is within reach of its place. With no table, it only tries. */
static bool lay_out(const struct entries *entries, __u32 places, struct name_entry *table)
{
	size_t next = 0;

	FOR_EACH(entry, entries->all, entries->count) {
		size_t place = hash_below(entry->hash, places);

		next = MAX(next, place);
		if (next - place >= NAME_PROBES)
			return false;
		if (table)
			table[next] = *entry;
		next++;
	}
	return true;
}

static void store(struct tables *tables, struct service *service, const struct entries *entries)
{
	struct name_entry *table;

	for (service->name_places = 1 + entries->count * 5 / 2;
	     !lay_out(entries, service->name_places, NULL);)
		service->name_places += 1 + service->name_places / 8;
	service->names_start = TABLE_EXTEND(tables, names, 1 + service->name_places + NAME_PROBES);
	table = tables->names + service->names_start;
	*table++ = entries->root;
	FOR_EACH(name, table, service->name_places + NAME_PROBES)
		name->hash = ~0ULL;
	lay_out(entries, service->name_places, table);
}

void content_keys_add(struct tables *tables, struct service *service,
		      const struct service_config *config, const struct service_plan *plan)
{
	struct entries entries = { 0 };

	set_payload(service, &config->payload);
	if (!config->name_count)
		return;
	FOR_EACH(match, config->names, config->name_count) {
		struct name_entry entry = { match->flags };

		if (match->tenant != NO_TENANT) {
			entry.shard_size = config->tenants[match->tenant].shard_size;
			entry.target = plan->starts[match->tenant];
			for (int i = 0;
			     !service->layouts->wide && entry.shard_size <= sizeof(entry.members) &&
			     i < entry.shard_size;
			     i++)
				entry.members |= (__u32)plan->members[entry.target + i] << 8 * i;
		}
		add_match(tables, service, &entries, match, entry);
	}
	merge_equals(&entries);
	store(tables, service, &entries);
	free(entries.all);
}
