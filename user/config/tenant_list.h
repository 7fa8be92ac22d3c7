/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* Gathers a service's tenants from YAML and CSV alike, and then puts them in order. */
#pragma once

#include "config/fields.h"

/* Between the values of one text. */
#define SEPARATORS " \t\r\n,;"

struct match {
	key_number first, last;
	struct place place;
	__u32 tenant;
	enum key_space space;
};

/* A mention is one YAML entry or CSV row. Several can name one tenant. */
struct tenant_list {
	struct reader *reader;
	struct tenant_config *mentions;
	size_t mention_count;
	struct match *matches;
	size_t match_count;
	size_t weighted_backends;
	__u16 chosen[SHARD_SIZE_MAX]; /* the explicit list being read */
	size_t chosen_count;
};

/* What a mention says. Any but the name may be NULL. A text can hold several values. */
struct mention {
	const struct node *name, *match, *shard_size, *backends, *limit, *rates[MEASURES];
};

int tenant_list_add(struct tenant_list *list, const struct mention *mention);

/* In tenants_file.c. */
int tenant_list_add_file(struct tenant_list *list, const struct node *path);

/* In matches.c. Settling gives the service its spans, in which the narrowest match wins. */
bool looks_like_match(const struct service_config *service, const char *text);
int match_read(struct tenant_list *list, const struct node *word);
int matches_settle(struct tenant_list *list);

/* In name_matches.c: the same for keys that are not numbers, which become the service's names. */
int name_match_read(struct tenant_list *list, const struct node *word);
int name_matches_settle(struct tenant_list *list);
