/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* A YAML file as a tree of nodes that remember their place. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "plan/model.h"

enum node_kind {
	NODE_EMPTY,
	NODE_SCALAR,
	NODE_LIST,
	NODE_MAPPING
};

struct node {
	enum node_kind kind;
	struct place place;
	unsigned int count; /* of children: a mapping has key, value, key, value */
	union {
		const char *text;
		const struct node *children;
	};
};

#define FOR_EACH_KEY(key, mapping) \
	for (const struct node *key = (mapping)->children; \
	     (key) - (mapping)->children < (mapping)->count; (key) += 2)

struct document;

/* An alias shares its anchor's children, so it costs one node however large they are. */
int document_load(const char *path, struct document **document, struct error *error);
void document_free(struct document *document);
const struct node *document_root(const struct document *document);

/* The value of a key, or NULL. */
const struct node *node_find(const struct node *mapping, const char *key);

/* A list's items. Where a list is expected, a lone value stands for a list of one. */
const struct node *node_items(const struct node *node, size_t *count);
