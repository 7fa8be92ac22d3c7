// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
#include <arpa/nameser.h>
#include <sodium.h>
#include <string.h>

#include "base/memory.h"
#include "config/sections.h"

#define AT(member) .offset = offsetof(struct backend_config, member)

/* No top-level domain is a number, so 10.0.0.256 and 10.0.0.1x are mistakes and not names. */
static bool is_dns_name(const char *text)
{
	const char *label = text;
	bool after_number = false;

	for (;;) {
		size_t length = strspn(
			label, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_");
		size_t digits = strspn(label, "0123456789");

		if (!length || length > NS_MAXLABEL || (label[length] && label[length] != '.'))
			return false;
		if (!label[length] || !label[length + 1])
			return digits < length && !(digits && after_number) &&
			       strlen(text) < NS_MAXCDNAME;
		after_number = digits == length;
		label += length + 1;
	}
}

static int read_location(struct reader *reader, const struct field *field, const struct node *value,
			 void *target)
{
	struct backend_config *backend = target;

	if (value->kind != NODE_SCALAR || !is_dns_name(value->text))
		return read_address(reader, field, value, &backend->address);
	backend->host = config_keep_text(reader->config, value->text, strlen(value->text));
	crypto_generichash(backend->address.bytes, sizeof(backend->address),
			   (const unsigned char *)backend->host, strlen(backend->host), NULL, 0);
	return 0;
}

static const struct field fields[] = {
	{ "address", read_location, .required = "the backend's address" },
	{ "name", read_name, AT(name) },
	{ "weight", read_number, AT(weight), .max = WEIGHT_MAX },
	{ "zone", read_name, AT(zone) },
	{ "group", read_name, AT(group) },
	{ 0 },
};

static int read_backend(struct reader *reader, const struct node *node,
			struct backend_config *backend)
{
	int err;

	backend->weight = 1;
	backend->place = node->place;
	if (node->kind == NODE_MAPPING)
		err = read_mapping(reader, node, "a backend", fields, backend);
	else
		err = read_location(reader, fields, node, backend);
	backend->name = backend->name ?: backend->host;
	if (!err && !backend->name) {
		struct address_text name = address_text(&backend->address);

		backend->name = config_keep_text(reader->config, name.text, strlen(name.text));
	}
	return err;
}

static int check_alike(struct reader *reader, const struct node *node, const char *key, bool has,
		       bool first_has)
{
	if (has == first_has)
		return 0;
	return refuse(reader, node,
		      "this backend has %s %s, unlike the first; give one to all or none",
		      has ? "a" : "no", key);
}

static int sort_and_check_names(struct reader *reader, struct service_config *service)
{
	sort_array(service->backends, service->backend_count, sizeof(*service->backends),
		   compare_by_name);
	for (size_t i = 1; i < service->backend_count; i++) {
		const struct backend_config *a = &service->backends[i - 1], *b = a + 1;

		if (!strcmp(a->name, b->name))
			return refuse(
				reader, PLACE_OF(b),
				"backend \"%s\" is also on line %u; remove one or name them apart",
				b->name, a->place.line);
	}
	return 0;
}

int read_backends(struct reader *reader, const struct field *field, const struct node *value,
		  void *target)
{
	struct service_config *service = target;
	size_t count;
	const struct node *items = node_items(value, &count);

	if (!count || value->kind == NODE_EMPTY)
		return refuse(reader, value, "%s is empty; list their addresses", field->name);
	reader->backend_count += count;
	if (reader->backend_count > BACKENDS_MAX)
		return refuse(reader, value, "the services have more than %d backends in all",
			      BACKENDS_MAX);
	FOR_EACH(item, items, count) {
		struct backend_config *backend = APPEND(service->backends, service->backend_count);

		if (read_backend(reader, item, backend) ||
		    check_alike(reader, item, "zone", backend->zone, service->backends->zone) ||
		    check_alike(reader, item, "group", backend->group, service->backends->group))
			return -EINVAL;
	}
	return sort_and_check_names(reader, service);
}

/* A spare joins a group, if there are groups. With no weight, it changes nothing there. */
int read_spares(struct reader *reader, const struct node *mapping, struct service_config *service)
{
	const struct node *spares = node_find(mapping, "spares");
	const struct node *items = spares ? node_items(spares, &service->spare_count) : NULL;

	if (!service->spare_count && service->when_shard_down == SHARD_DOWN_SPARES)
		return refuse(reader, node_find(mapping, "when_shard_down"),
			      "there are no spares to borrow; list some under spares");
	reader->backend_count += service->spare_count;
	if (service->spare_count > SHARD_SIZE_MAX || reader->backend_count > BACKENDS_MAX)
		return refuse(reader, spares,
			      "a service can have %d spares, and the services %d backends in all",
			      SHARD_SIZE_MAX, BACKENDS_MAX);
	FOR_EACH(item, items, service->spare_count) {
		struct backend_config *spare = APPEND(service->backends, service->backend_count);

		if (read_backend(reader, item, spare))
			return -EINVAL;
		if (spare->group || spare->weight != 1)
			return refuse(
				reader, item,
				"spares share their flows equally, and have no group or weight");
		FOR_EACH(backend, service->backends, service->backend_count - 1)
			if (!backend->spare && address_equal(&backend->address, &spare->address))
				return refuse(
					reader, item,
					"this spare has the address of backend \"%s\"; it needs a machine of its own",
					backend->name);
		spare->spare = true;
		spare->weight = 0;
		spare->group = service->backends->group;
		spare->zone = service->backends->zone ? spare->zone ?: "" : NULL;
	}
	return sort_and_check_names(reader, service);
}
