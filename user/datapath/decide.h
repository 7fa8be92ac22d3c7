/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* Runs the program's own stages in user space, to say what it would do with a flow. */
#pragma once

#include "datapath/tables.h"
#include "riffle/flow.h"

struct decision {
	int row; /* -1 for a listed tenant */
	bool unlisted_and_dropped;
	__u16 shard[SHARD_SIZE_MAX];
	size_t shard_size;
	__u32 preferred; /* the member that takes the flow while all are up */
	__u32 backend;	 /* NO_BACKEND if it is dropped */
};

__u32 decide_service(const struct tables *tables, const struct flow *flow);
struct decision decide(const struct tables *tables, __u32 id, const struct flow *flow);
