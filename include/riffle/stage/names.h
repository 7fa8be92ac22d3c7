/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* Stage: from a DNS name, or any other bytes, to its tenant. */
#pragma once

#include "riffle/shard.h"
#include "riffle/text.h"

enum {
	LABEL_BYTES_MAX = 63,
	NAME_BYTES_MAX = 255
};

static __always_inline const struct name_entry *find_name(const struct service *service, __u64 hash)
{
	__u32 place = service->names_start + 1 + hash_below(hash, service->name_places);

	for (__u32 probe = 0; probe < NAME_PROBES; probe++) {
		const struct name_entry *name = LOOKUP(names, place + probe);

		if (unlikely(!name) || name->hash > hash)
			break;
		if (name->hash == hash)
			return name;
	}
	return NULL;
}

static __always_inline void take_shard(struct tenant *tenant, const struct name_entry *name)
{
	if (name)
		tenant->shard = (struct shard){ name->target, name->shard_size };
}

/* Notes where each label starts. Returns where the name's closing 0 is, or 0 if it is no name. */
static __always_inline __u32 find_labels(struct text name, struct scratch *scratch, __u32 *count)
{
	__u32 at = 0;

	for (__u32 label = 0; label < LABELS_MAX; label++) {
		__u32 length = byte_at(name, name.start + at);

		if (!length) {
			*count = FORGET(label);
			return name.start + at < name.end ? FORGET(name.start + at) : 0;
		}
		scratch->label_starts[label] = at;
		at = FORGET(at + length + 1);
		if (unlikely(length > LABEL_BYTES_MAX || at >= NAME_BYTES_MAX))
			break;
	}
	return 0;
}

/*
 * Goes down from the root for as long as the table knows of longer names. The tenant is the last
 * listed zone on the way, or else the label after the last public suffix.
 */
static __always_inline void find_zone(const struct service *service, struct text name,
				      const struct scratch *scratch, __u32 count,
				      struct tenant *tenant)
{
	__u32 above = NAME_HAS_CHILDREN | NAME_HAS_WILDCARD;
	__u64 hash = settings.tenant_key.first;

	take_shard(tenant, LOOKUP(names, service->names_start));
	tenant->hash = hash;
	tenant->key_start = tenant->key_end = name.end;
	for (__u32 depth = 1; depth <= settings.name_depth && depth <= FORGET(count) && above;
	     depth++) {
		__u32 start = FORGET(name.start +
				     scratch->label_starts[opaque(count - depth) % LABELS_MAX]);
		const struct name_entry *entry = NULL;
		__u32 flags = 0;

		hash = hash_label(hash, text_part(name, start, name.end));
		name.end = start;
		if (above & NAME_HAS_CHILDREN && (entry = find_name(service, hash)))
			flags = entry->flags;
		if (above & NAME_HAS_WILDCARD && !(flags & NAME_IS_EXCEPTION))
			flags |= NAME_IS_SUFFIX;
		if (entry && entry->shard_size)
			take_shard(tenant, entry);
		else if (tenant->shard.size ||
			 !((above | flags) & NAME_IS_SUFFIX || above & NAME_HAS_WILDCARD))
			start = 0;
		if (start) {
			tenant->hash = hash;
			tenant->key_start = start;
		}
		above = FORGET(flags & ~NAME_IS_EXCEPTION);
	}
}

/* For keys that match whole or not at all. */
static __always_inline void find_exactly(const struct service *service, __u64 hash,
					 struct tenant *tenant)
{
	tenant->hash = hash;
	if (service->name_places)
		take_shard(tenant, find_name(service, hash));
}
