/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/*
 * What has been ordered for single tenants: quarantines, and hot shards' extra members. It is JSON,
 * {BOOK: {SERVICE: {TENANT: ENTRY}}}, the same in memory, in the state file and between peers. Each
 * entry has its time of change, and the latest wins. One that is undone stays for a while, empty.
 */
#pragma once

#include <jansson.h>

#include "agent/agent.h"
#include "datapath/amendments.h"
#include "plan/growth.h"

/* An entry has "query", "listed", "drop" and "until_ms". */
#define QUARANTINES "quarantines"
/* It has "query", "listed", "extras", "stepped_ms" and "cool", and changes while it is needed. */
#define GROWTH "growth"

struct ledger *ledger_new(struct agent *agent);

/* Reads the state file. A damaged one is logged and passed over. */
void ledger_load(struct ledger *ledger);
void ledger_free(struct ledger *ledger);

/* One service's entries, by tenant, or NULL. */
json_t *ledger_page(const struct ledger *ledger, const char *book, const char *service);
bool entry_is_in_force(const json_t *entry);

/* Takes over the entry, and gives it its time of change. */
void ledger_write(struct ledger *ledger, const char *book, const char *service, const char *tenant,
		  json_t *entry);

/* Makes what was written live, tells the peers and saves it. -EIO means that it was not saved. */
int ledger_commit(struct ledger *ledger, struct error *error);

/* For the peers. The context is the agent. */
json_t *ledger_export(void *context);
void ledger_merge(void *context, const json_t *books);
