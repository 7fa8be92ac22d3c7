/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/*
 * Gives each service its id and each backend its slot, and fills their records.
 *
 * A backend is a name at an address. It keeps its slot while it is configured or may have flows. A
 * slot is reused only if the previous generation, which may still be running, does not have it.
 */
#pragma once

#include "datapath/tables.h"

struct enrolled_service {
	__u32 id;
	bool is_new;
	__u16 *slots; /* parallel to the service's backends */
};

struct roster {
	struct enrolled_service *services; /* parallel to the configuration's */
	size_t count;
};

int roster_build(struct roster *roster, struct tables *tables, const struct config *config,
		 const struct history *history, struct error *error);
void roster_free(struct roster *roster);
