/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* Reads the ledger in the terms of a plan, and passes over entries that no longer fit it. */
#pragma once

#include "agent/ledger.h"

/* What is in force, for a generation of this plan. The caller frees the array. */
struct amendment *orders_amendments(const struct ledger *ledger, const struct plan *plan,
				    size_t *count);

/* The service's shards that have grown. The caller frees `others`. */
struct growth orders_growth(const struct ledger *ledger, const struct plan *plan,
			    const struct service_config *service);

/* Whether it is in force, and is not for a listed tenant that has gone. */
bool orders_entry_applies(const struct service_config *service, const json_t *entry);

/* `query` is a tenant's name as `riffle top` shows it, a key or a flow. */
int orders_question(const char *query, const struct service_config *service,
		    struct question *question, struct error *error);
