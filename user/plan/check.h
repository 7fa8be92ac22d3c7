/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* What a service asks of its backends. */
#pragma once

#include "base/address.h"

struct service_config;

enum check_kind {
	CHECK_NONE,
	CHECK_TCP,
	CHECK_HTTP
};

struct check_config {
	enum check_kind kind;
	unsigned int port;
	unsigned int status; /* 0 accepts 200 to 399 */
	unsigned int interval_ms;
	unsigned int timeout_ms;
	unsigned int rise;
	unsigned int fall;
	unsigned int padding; /* the numbers are compared as bytes */
	const char *path;
	const char *host;
};

int check_compare(const struct check_config *a, const struct check_config *b);

/* The service address that best stands for a check of that backend: its family, then its port. */
union address service_address_for(const struct service_config *service,
				  const union address *backend);
