// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
#include "config/fields.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/duration.h"
#include "base/memory.h"
#include "base/text.h"

int refuse_at(struct reader *reader, const struct node *node)
{
	place_prefix(reader->error, reader->config, reader->service, node->place);
	return -EINVAL;
}

void reader_complain(struct reader *reader, const struct node *node, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(reader->error->text, sizeof(reader->error->text), format, arguments);
	va_end(arguments);
	refuse_at(reader, node);
}

struct word_list {
	char text[512];
};

static void list_word(struct word_list *list, const char *word, bool is_last)
{
	size_t used = strlen(list->text);
	const char *separator = is_last ? " or " : ", ";

	snprintf(list->text + used, sizeof(list->text) - used, "%s%s", used ? separator : "", word);
}

static int refuse_key(struct reader *reader, const struct node *key, const char *what,
		      const struct field *fields)
{
	struct word_list known = { "" };
	size_t length = strcspn(key->text, ": ");

	for (const struct field *field = fields; field->name; field++)
		list_word(&known, field->name, !field[1].name);
	/* What follows a missing space or colon is a value, and may be the secret. */
	if (key->text[length])
		return refuse(reader, key, "expected a colon and a space after \"%.*s\"",
			      (int)length, key->text);
	return refuse(reader, key, "unknown key \"%s\"; %s takes %s", key->text, what, known.text);
}

static int read_field(struct reader *reader, const struct node *mapping, const struct node *key,
		      const char *what, const struct field *fields, char *structure)
{
	const struct field *field = fields;
	const struct node *first;

	if (key->kind != NODE_SCALAR)
		return refuse(reader, key, "a key must be a plain word");
	while (field->name && strcmp(field->name, key->text) != 0)
		field++;
	if (!field->name)
		return refuse_key(reader, key, what, fields);
	first = node_find(mapping, key->text) - 1;
	if (first != key)
		return refuse(reader, key, "%s is repeated; it is also on line %u", key->text,
			      first->place.line);
	return field->read ? field->read(reader, field, key + 1, structure + field->offset) : 0;
}

int read_mapping(struct reader *reader, const struct node *mapping, const char *what,
		 const struct field *fields, void *structure)
{
	if (mapping->kind != NODE_MAPPING)
		return refuse(reader, mapping, "%s must be a mapping, with keys such as \"%s: \"",
			      what, fields->name);
	FOR_EACH_KEY(key, mapping) {
		int err = read_field(reader, mapping, key, what, fields, structure);

		if (err)
			return err;
	}
	for (const struct field *field = fields; field->name; field++)
		if (field->required && !node_find(mapping, field->name))
			return refuse(reader, mapping, "%s is missing; add %s", field->name,
				      field->required);
	return 0;
}

int expect_scalar(struct reader *reader, const char *what, const struct node *value)
{
	if (value->kind == NODE_EMPTY || (value->kind == NODE_SCALAR && !*value->text))
		return refuse(reader, value, "%s has no value", what);
	if (value->kind != NODE_SCALAR)
		return refuse(reader, value, "%s must be a single value, not a %s", what,
			      value->kind == NODE_LIST ? "list" : "mapping");
	return 0;
}

int keep_name(struct reader *reader, const char *what, const struct node *value, const char **name)
{
	if (expect_scalar(reader, what, value))
		return -EINVAL;
	if (strlen(value->text) >= NAME_SIZE)
		return refuse(reader, value, "%s is longer than %d bytes", what, NAME_SIZE - 1);
	if (!text_is_printable(value->text))
		return refuse(reader, value, "%s \"%s\" must be UTF-8 with no control characters",
			      what, value->text);
	*name = config_keep_text(reader->config, value->text, strlen(value->text));
	return 0;
}

int read_name(struct reader *reader, const struct field *field, const struct node *value,
	      void *target)
{
	if (keep_name(reader, field->name, value, target))
		return -EINVAL;
	if (strchr(value->text, ' '))
		return refuse(reader, value, "%s \"%s\" must not have a space", field->name,
			      value->text);
	return 0;
}

int read_number(struct reader *reader, const struct field *field, const struct node *value,
		void *target)
{
	unsigned long number;

	if (expect_scalar(reader, field->name, value))
		return -EINVAL;
	if (!text_to_number(value->text, field->min, field->max, &number))
		return refuse(reader, value,
			      "%s is \"%s\"; it must be a whole number from %u to %u", field->name,
			      value->text, field->min, field->max);
	*(unsigned int *)target = number;
	return 0;
}

int read_duration(struct reader *reader, const struct field *field, const struct node *value,
		  void *target)
{
	unsigned int *ms = target;

	if (expect_scalar(reader, field->name, value))
		return -EINVAL;
	if (!duration_parse(value->text, ms) || *ms < field->min || *ms > field->max)
		return refuse(reader, value,
			      "%s is \"%s\"; it must be from %s to %s, with a unit: ms, s, m or h",
			      field->name, value->text, duration_text(field->min).text,
			      duration_text(field->max).text);
	return 0;
}

int read_choice(struct reader *reader, const struct field *field, const struct node *value,
		void *target)
{
	struct word_list choices = { "" };

	if (expect_scalar(reader, field->name, value))
		return -EINVAL;
	for (unsigned int i = 0; field->choices[i]; i++) {
		if (!strcasecmp(field->choices[i], value->text)) {
			*(unsigned int *)target = i;
			return 0;
		}
		list_word(&choices, field->choices[i], !field->choices[i + 1]);
	}
	return refuse(reader, value, "%s is \"%s\"; it must be %s", field->name, value->text,
		      choices.text);
}

int read_flag(struct reader *reader, const struct field *field, const struct node *value,
	      void *target)
{
	static const char *const words[] = { "false", "true", "no", "yes", NULL };
	unsigned int choice = 0;
	int err = read_choice(reader, &(struct field){ field->name, .choices = words }, value,
			      &choice);

	*(bool *)target = choice % 2;
	return err;
}

int read_address(struct reader *reader, const struct field *field, const struct node *value,
		 void *target)
{
	struct endpoint endpoint;

	if (expect_scalar(reader, field->name, value))
		return -EINVAL;
	if (!endpoint_parse(value->text, &endpoint))
		return refuse(reader, value, "\"%s\" is not an IPv4 or IPv6 address, or a DNS name",
			      value->text);
	if (endpoint.port)
		return refuse(reader, value, "\"%s\" has a port, but packets keep theirs; write %s",
			      value->text, address_text(&endpoint.address).text);
	if (!address_is_unicast(&endpoint.address))
		return refuse(reader, value, "%s is not the address of one host", value->text);
	*(union address *)target = endpoint.address;
	return 0;
}
