/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* Gives single tenants another shard than the plan's: the spares, none, or a larger one. */
#pragma once

#include "datapath/decide.h"

enum amendment_kind {
	AMEND_GROW,
	AMEND_TO_SPARES, /* which drops it if there are none */
	AMEND_DROP
};

/* Of several for one tenant, the first holds. */
struct amendment {
	const struct service_config *service;
	struct question question; /* any packet of the tenant's */
	enum amendment_kind kind;
	bool listed;		      /* whether the extras were chosen for a listed tenant */
	__u16 extras[SHARD_SIZE_MAX]; /* indexes in the service */
	size_t extra_count;
};

/* To the service's layout 0, which must be the last that was added. */
void amendments_add(struct tables *tables, __u32 id, const struct service_config *service,
		    const struct service_plan *plan, const struct history *history);
