/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* A validated configuration. Lists are sorted, so nothing downstream can depend on line order. */
#pragma once

#include <obstack.h>

#include "base/address.h"
#include "riffle/tables.h"

enum {
	SERVICES_MAX = 1000,
	LISTENERS_MAX = 16384,
	BACKENDS_MAX = 16000,
	WEIGHT_MAX = 1000,
	ROWS_DEFAULT = 65536,
	ROWS_MAX = 1 << 20,
	MEMBERS_MAX = 1 << 27, /* in all rows of all services */
	SECRET_BYTES_MIN = 16,
	SECRET_BYTES_MAX = 64,
};

struct secret {
	unsigned char bytes[SECRET_BYTES_MAX];
	size_t size;
};

struct listener_config {
	struct endpoint endpoint; /* port 0 is all ports */
	__u8 protocol;
};

struct backend_config {
	const char *name;
	const char *zone; /* on all of a service's backends or none, as is the group */
	const char *group;
	union address address;
	unsigned int weight;
	unsigned int line, column; /* for messages only */
};

enum check_kind {
	CHECK_NONE,
	CHECK_TCP,
	CHECK_HTTP
};

struct check_config {
	enum check_kind kind;
	unsigned int port;
	const char *path;
	const char *host;
	unsigned int status; /* 0 accepts 200 to 399 */
	unsigned int interval_ms;
	unsigned int timeout_ms;
	unsigned int rise;
	unsigned int fall;
};

enum forward {
	FORWARD_L2,
	FORWARD_IPIP
};

struct service_config {
	const char *name;
	struct listener_config *listeners;
	size_t listener_count;
	struct backend_config *backends; /* by name */
	size_t backend_count;
	struct check_config check;
	unsigned int forward;	      /* enum forward */
	unsigned int key;	      /* enum key_kind */
	unsigned int when_shard_down; /* enum when_shard_down */
	unsigned int ipv4_prefix_length;
	unsigned int ipv6_prefix_length;
	unsigned int shard_size; /* 1 for key: flow, and the largest group's size with groups */
	unsigned int row_count;
	bool allow_uneven_zones;
};

struct config {
	struct obstack texts;
	const char *interface;
	struct secret secret;
	struct endpoint metrics;	 /* port 0 if off */
	struct service_config *services; /* by name */
	size_t service_count;
};

struct config *config_new(void);
void config_free(struct config *config);

/* A copy that lives as long as the configuration. */
const char *config_keep_text(struct config *config, const char *text, size_t length);

/* For sorting and searching structures that begin with their name. */
int compare_by_name(const void *a, const void *b);

const struct service_config *config_find_service(const struct config *config, const char *name);
const struct backend_config *service_find_backend(const struct service_config *service,
						  const char *name);
bool service_has_groups(const struct service_config *service);
bool check_equal(const struct check_config *a, const struct check_config *b);

/* The service with that name or, if `name` is NULL, the only one. */
int config_choose_service(const struct config *config, const char *name,
			  const struct service_config **service, struct error *error);

/* The service address that best stands for a check of that backend: its family, then its port. */
union address service_address_for(const struct service_config *service,
				  const union address *backend);

/* How each value is written in the configuration, in the order of its enum, ending with NULL. */
extern const char *const forward_names[], *const key_names[], *const when_shard_down_names[];
