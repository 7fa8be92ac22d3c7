/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* Reads a mapping into a structure, driven by a table of its fields. */
#pragma once

#include "config/document.h"
#include "plan/model.h"

struct reader {
	struct service_config *service; /* the one being read */
	struct config *config;
	struct error *error;
	/* Running totals, so that a file is refused as soon as it passes a limit. */
	size_t backend_count, member_count, tenant_count, match_count;
	void *listeners; /* a search tree of all so far */
	size_t listener_count;
};

struct field;

/* `target` is the structure plus the field's offset. */
typedef int field_reader(struct reader *reader, const struct field *field, const struct node *value,
			 void *target);

struct field {
	const char *name;   /* NULL ends a table */
	field_reader *read; /* NULL if the caller reads it afterwards */
	size_t offset;
	unsigned int min, max;
	const char *const *choices;
	const char *required; /* what to write, for a field that must be there */
};

void reader_complain(struct reader *reader, const struct node *node, const char *format, ...)
	__attribute__((format(printf, 3, 4)));

/* Sets a message that starts with the node's place, and yields -EINVAL. */
#define refuse(reader, node, ...) (reader_complain(reader, node, __VA_ARGS__), -EINVAL)

/* Stands in for the node of something that kept its place. */
#define PLACE_OF(item) (&(struct node){ .place = (item)->place })

/* Puts the node's place in front of the message that a parser left. */
int refuse_at(struct reader *reader, const struct node *node);

/* Unknown, repeated and missing keys are errors. `what` names the mapping in messages. */
int read_mapping(struct reader *reader, const struct node *mapping, const char *what,
		 const struct field *fields, void *structure);

int expect_scalar(struct reader *reader, const char *what, const struct node *value);

/* Printable, and short enough for the kernel's records. */
int keep_name(struct reader *reader, const char *what, const struct node *value, const char **name);

field_reader read_name;	    /* const char *, as keep_name but with no space */
field_reader read_number;   /* unsigned int, from min to max */
field_reader read_duration; /* unsigned int, in milliseconds from min to max */
field_reader read_choice;   /* unsigned int, an index into choices */
field_reader read_flag;	    /* bool */
field_reader read_address;  /* union address */
