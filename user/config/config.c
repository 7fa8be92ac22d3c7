// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
#include "config/config.h"

#include <net/if.h>
#include <search.h>
#include <sodium.h>
#include <string.h>

#include "base/file.h"
#include "base/memory.h"
#include "config/sections.h"

static int read_interface(struct reader *reader, const struct field *field,
			  const struct node *value, void *target)
{
	size_t count;
	const struct node *name = node_items(value, &count);

	if (count != 1)
		return refuse(reader, value, "interface must name one interface, not %zu", count);
	if (read_name(reader, field, name, target))
		return -EINVAL;
	if (strlen(name->text) >= IFNAMSIZ)
		return refuse(reader, name,
			      "interface \"%s\" is longer than the %d bytes Linux allows",
			      name->text, IFNAMSIZ - 1);
	return 0;
}

/* The message never quotes the text. */
static int parse_secret(struct reader *reader, const struct node *place, const char *text,
			size_t length, struct secret *secret)
{
	if (!sodium_hex2bin(secret->bytes, sizeof(secret->bytes), text, length, " \t\r\n",
			    &secret->size, NULL) &&
	    secret->size >= SECRET_BYTES_MIN)
		return 0;
	return refuse(
		reader, place,
		"the secret must be %d to %d hexadecimal digits, in pairs; `riffle init` makes one",
		2 * SECRET_BYTES_MIN, 2 * SECRET_BYTES_MAX);
}

static int read_secret(struct reader *reader, const struct field *field, const struct node *value,
		       void *target)
{
	return expect_scalar(reader, field->name, value)
		       ?: parse_secret(reader, value, value->text, strlen(value->text), target);
}

static int read_secret_file(struct reader *reader, const struct field *field,
			    const struct node *value, void *target)
{
	struct file_content content;
	char *path;
	int err;

	if (expect_scalar(reader, field->name, value))
		return -EINVAL;
	path = path_beside(reader->config->path, value->text);
	if (file_read(path, 1, &content, reader->error)) {
		err = refuse_at(reader, value);
	} else {
		size_t mark = byte_order_mark_length(content.bytes);

		err = parse_secret(reader, value, content.bytes + mark, content.size - mark,
				   target);
	}
	free(content.bytes);
	free(path);
	return err;
}

static int read_metrics(struct reader *reader, const struct field *field, const struct node *value,
			void *target)
{
	struct endpoint *endpoint = target;

	if (expect_scalar(reader, field->name, value))
		return -EINVAL;
	if (!endpoint_parse(value->text, endpoint) || !endpoint->port)
		return refuse(
			reader, value,
			"metrics is \"%s\"; it must be an address and a port, such as 127.0.0.1:9410",
			value->text);
	return 0;
}

#define AT(member) .offset = offsetof(struct config, member)

static const struct field fields[] = {
	{ "interface", read_interface, AT(interface),
	  .required = "a line such as \"interface: eth0\"" },
	{ "secret", read_secret, AT(secret) },
	{ "secret_file", read_secret_file, AT(secret) },
	{ "metrics", read_metrics, AT(metrics) },
	{ "services", read_services, .required = "at least one; `riffle init` prints an example" },
	{ 0 },
};

static int read_root(struct reader *reader, const struct node *root)
{
	const struct node *secret_file = node_find(root, "secret_file");

	if (root->kind == NODE_EMPTY)
		return refuse(reader, root, "the file is empty; `riffle init` prints an example");
	if (read_mapping(reader, root, "the configuration", fields, reader->config))
		return -EINVAL;
	if (secret_file && node_find(root, "secret"))
		return refuse(reader, secret_file, "give secret or secret_file, not both");
	if (!reader->config->secret.size)
		return refuse(
			reader, root,
			"secret is missing; add secret or secret_file (`riffle init` makes one)");
	return 0;
}

static int read_file(struct config *config, struct error *error)
{
	struct reader reader = { .config = config, .error = error };
	struct document *document;
	int err = document_load(config->path, &document, error)
			  ?: read_root(&reader, document_root(document));

	tdestroy(reader.listeners, free);
	document_free(document);
	return err;
}

int config_load(const char *path, progress_callback *on_progress, struct plan **plan,
		struct error *error)
{
	struct config *config = config_new();
	int err;

	config->path = config_keep_text(config, path, strlen(path));
	*plan = NULL;
	err = read_file(config, error);
	if (!err)
		return plan_new(config, on_progress, plan, error);
	config_free(config);
	return err;
}
