// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
#include <string.h>

#include "base/memory.h"
#include "config/sections.h"
#include "config/tenant_list.h"

/* More than a zone with every byte escaped, so a word that is cut to this is still refused. */
enum {
	WORD_BYTES_MAX = 1024
};

typedef int word_reader(struct tenant_list *list, const struct node *word);

static int read_words(struct tenant_list *list, const char *what, const struct node *value,
		      const char *separators, word_reader *read)
{
	size_t count;
	const struct node *items = node_items(value, &count);

	FOR_EACH(item, items, count) {
		char word[WORD_BYTES_MAX + 1];
		int length;

		if (expect_scalar(list->reader, what, item))
			return -EINVAL;
		for (const char *at = item->text; *(at += strspn(at, separators)); at += length) {
			length = (int)strcspn(at, separators);
			*stpncpy(word, at, length < WORD_BYTES_MAX ? length : WORD_BYTES_MAX) =
				'\0';
			if (read(list, &(struct node){ NODE_SCALAR, item->place, .text = word }))
				return -EINVAL;
		}
	}
	return 0;
}

static int compare_indexes(const void *a, const void *b)
{
	return COMPARE(*(const __u16 *)a, *(const __u16 *)b);
}

static int add_backend(struct tenant_list *list, const struct node *word)
{
	const struct service_config *service = list->reader->service;
	const struct backend_config *backend = service_find_backend(service, word->text);

	if (!backend)
		return refuse(list->reader, word, "no backend is named \"%s\"; the first is \"%s\"",
			      word->text, service->backends->name);
	FOR_EACH(earlier, list->chosen, list->chosen_count)
		if (*earlier == backend - service->backends)
			return refuse(list->reader, word, "backend \"%s\" is in this list twice",
				      word->text);
	if (list->chosen_count == SHARD_SIZE_MAX)
		return refuse(list->reader, word, "a shard has at most %d backends",
			      SHARD_SIZE_MAX);
	if (backend->spare)
		return refuse(list->reader, word, "\"%s\" is a spare, and can be in no shard",
			      backend->name);
	if (backend->weight)
		list->chosen[list->chosen_count++] = backend - service->backends;
	return 0;
}

static int read_explicit(struct tenant_list *list, const struct node *value,
			 struct tenant_config *tenant)
{
	list->chosen_count = 0;
	if (read_words(list, "backends", value, value->kind == NODE_LIST ? "" : SEPARATORS,
		       add_backend))
		return -EINVAL;
	if (!list->chosen_count)
		return refuse(list->reader, value,
			      "tenant \"%s\" needs a backend with a weight above 0", tenant->name);
	if (tenant->shard_size && tenant->shard_size != list->chosen_count)
		return refuse(list->reader, value,
			      "tenant \"%s\" has shard_size %u but %zu backends; remove shard_size",
			      tenant->name, tenant->shard_size, list->chosen_count);
	sort_array(list->chosen, list->chosen_count, sizeof(*list->chosen), compare_indexes);
	tenant->shard_size = list->chosen_count;
	tenant->backends = obstack_copy(&list->reader->config->texts, list->chosen,
					list->chosen_count * sizeof(*list->chosen));
	return 0;
}

static int read_size(struct tenant_list *list, const struct node *value,
		     struct tenant_config *tenant)
{
	static const struct field field = { "shard_size", .min = 1, .max = SHARD_SIZE_MAX };

	if (read_number(list->reader, &field, value, &tenant->shard_size))
		return -EINVAL;
	if (service_has_groups(list->reader->service))
		return refuse(list->reader, value,
			      "each group is a whole shard, so a tenant cannot have a shard_size");
	if (tenant->shard_size > list->weighted_backends)
		return refuse(list->reader, value,
			      "tenant \"%s\" has shard_size %u, but the service has %zu backends",
			      tenant->name, tenant->shard_size, list->weighted_backends);
	return 0;
}

static int read_own_limit(struct reader *reader, const struct mention *mention,
			  struct tenant_config *tenant)
{
	struct rates rates = { 0 };
	bool given = mention->limit;

	if (mention->limit && read_limit(reader, NULL, mention->limit, &rates))
		return -EINVAL;
	for (int measure = 0; measure < MEASURES; measure++) {
		if (mention->rates[measure] &&
		    read_rate(reader, &(struct field){ measure_names[measure] },
			      mention->rates[measure], &rates.per_second[measure]))
			return -EINVAL;
		given |= mention->rates[measure] != NULL;
	}
	if (given)
		tenant->limit = obstack_copy(&reader->config->texts, &rates, sizeof(rates));
	return 0;
}

int tenant_list_add(struct tenant_list *list, const struct mention *mention)
{
	struct tenant_config *tenant = APPEND(list->mentions, list->mention_count);
	int err = keep_name(list->reader, "a tenant's name", mention->name, &tenant->name);

	tenant->place = mention->name->place;
	if (!err && mention->shard_size)
		err = read_size(list, mention->shard_size, tenant);
	if (!err && mention->backends)
		err = read_explicit(list, mention->backends, tenant);
	err = err ?: read_own_limit(list->reader, mention, tenant);
	if (!err && mention->match)
		err = read_words(list, "match", mention->match,
				 list->reader->service->parts == PART(KEY_MEMCACHED) ? " \t\r\n"
										     : SEPARATORS,
				 match_read);
	return err;
}

static int add_yaml_tenant(struct tenant_list *list, const struct node *key)
{
	static const struct field fields[] = {
		{ "match" }, { "shard_size" }, { "backends" }, { "limit" }, { 0 }
	};
	const struct node *value = key + 1;

	if (value->kind != NODE_MAPPING)
		return tenant_list_add(list, &(struct mention){ key, value });
	return read_mapping(list->reader, value, "a tenant", fields, NULL)
		       ?: tenant_list_add(list, &(struct mention){ key, node_find(value, "match"),
								   node_find(value, "shard_size"),
								   node_find(value, "backends"),
								   node_find(value, "limit") });
}

static int add_yaml(struct tenant_list *list, const struct node *tenants)
{
	if (tenants->kind == NODE_EMPTY)
		return 0;
	if (tenants->kind != NODE_MAPPING)
		return refuse(
			list->reader, tenants,
			"tenants must map names to settings, as in acme: { match: 192.0.2.0/24 }");
	FOR_EACH_KEY(key, tenants)
		if (add_yaml_tenant(list, key))
			return -EINVAL;
	return 0;
}

static int merge(struct reader *reader, struct tenant_config *tenant,
		 const struct tenant_config *mention)
{
	bool same_backends = tenant->backends && mention->backends &&
			     tenant->shard_size == mention->shard_size &&
			     !memcmp(tenant->backends, mention->backends,
				     tenant->shard_size * sizeof(*tenant->backends));

	if (!mention->place.in_tenants_file)
		return refuse(reader, PLACE_OF(mention),
			      "tenant \"%s\" is repeated; it is also on line %u", tenant->name,
			      tenant->place.line);
	if (tenant->limit && mention->limit &&
	    memcmp(tenant->limit, mention->limit, sizeof(*tenant->limit)) != 0)
		return refuse(reader, PLACE_OF(mention),
			      "tenant \"%s\" is given a different limit at %s:%u; keep one of them",
			      tenant->name,
			      place_path(reader->config, reader->service, tenant->place),
			      tenant->place.line);
	tenant->limit = tenant->limit ?: mention->limit;
	if (!tenant->shard_size && mention->shard_size)
		*tenant = (struct tenant_config){ mention->name, mention->backends, tenant->limit,
						  mention->place, mention->shard_size };
	else if (mention->shard_size && !same_backends &&
		 (tenant->shard_size != mention->shard_size || tenant->backends ||
		  mention->backends))
		return refuse(reader, PLACE_OF(mention),
			      "tenant \"%s\" is given a different shard at %s:%u; keep one of them",
			      tenant->name,
			      place_path(reader->config, reader->service, tenant->place),
			      tenant->place.line);
	return 0;
}

/* Holds the name's first bytes, since following a million pointers is most of a sort. */
struct sort_key {
	__u64 lead;
	const struct tenant_config *mention;
};

static int compare_mentions(const void *left, const void *right)
{
	const struct sort_key *a = left, *b = right;

	return COMPARE(a->lead, b->lead) ?: compare_by_name(a->mention, b->mention) ?: COMPARE(a->mention, b->mention);
}

static struct sort_key *sort_mentions(const struct tenant_list *list)
{
	struct sort_key *order = allocate(list->mention_count, sizeof(*order));

	for (size_t i = 0; i < list->mention_count; i++) {
		const char *name = list->mentions[i].name;

		memcpy(&order[i].lead, name, strnlen(name, sizeof(order[i].lead)));
		order[i] = (struct sort_key){ be64toh(order[i].lead), &list->mentions[i] };
	}
	sort_array(order, list->mention_count, sizeof(*order), compare_mentions);
	return order;
}

/* Makes one tenant of each name's mentions, and points the matches at tenants instead. */
static int settle_tenants(struct tenant_list *list, struct service_config *service)
{
	__u32 *tenant_of = allocate(list->mention_count, sizeof(*tenant_of));
	struct sort_key *order = sort_mentions(list);
	struct reader *reader = list->reader;
	int err = 0;

	for (size_t i = 0; !err && i < list->mention_count; i++) {
		const struct tenant_config *mention = order[i].mention;

		if (i && !compare_by_name(mention, order[i - 1].mention))
			err = merge(reader, &service->tenants[service->tenant_count - 1], mention);
		else if (++reader->tenant_count > TENANTS_MAX)
			err = refuse(reader, PLACE_OF(mention),
				     "there are more tenants than the limit of %d", TENANTS_MAX);
		else
			*APPEND(service->tenants, service->tenant_count) = *mention;
		tenant_of[mention - list->mentions] = service->tenant_count - 1;
	}
	FOR_EACH(tenant, service->tenants, service->tenant_count)
		tenant->shard_size = tenant->shard_size ?: service->shard_size;
	FOR_EACH(match, list->matches, list->match_count)
		match->tenant = tenant_of[match->tenant];
	FOR_EACH(name, service->names, service->name_count)
		name->tenant = (int)tenant_of[name->tenant];
	free(order);
	free(tenant_of);
	return err;
}

int read_tenants(struct reader *reader, const struct node *mapping, struct service_config *service)
{
	const struct node *tenants = node_find(mapping, "tenants"),
			  *file = node_find(mapping, "tenants_file");
	struct tenant_list list = { reader };
	int err = 0;

	FOR_EACH(backend, service->backends, service->backend_count)
		list.weighted_backends += backend->weight > 0;
	if (tenants)
		err = add_yaml(&list, tenants);
	if (!err && file)
		err = tenant_list_add_file(&list, file);
	err = err ?: settle_tenants(&list, service);
	free(list.mentions);
	err = err ?: matches_settle(&list);
	err = err ?: name_matches_settle(&list);
	free(list.matches);
	return err;
}
