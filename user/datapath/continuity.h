/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* What a new configuration continues of the last, and whether it can keep every connection. */
#pragma once

#include "datapath/tables.h"

/* Gives each service the id of its namesake or, if it was renamed, of its listeners' last owner. */
void match_services(const struct config *config, const struct tables *previous, __u16 *ids);

/* Whether a flow of that service has the same hashes in both. */
bool keys_are_alike(const struct tables *tables, const struct tables *previous, __u32 id);

/* Fails, naming the cause, if going from `previous` to `tables` would move open connections. */
int check_continuity(const struct config *config, const struct tables *tables,
		     const struct tables *previous, struct error *error);
