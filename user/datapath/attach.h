/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* Putting a generation on an interface, finding it there, and taking it off. */
#pragma once

#include "datapath/generation.h"

struct attachment {
	__u32 program_id; /* Riffle's newest program on the interface, or 0 */
	bool generic;
	bool occupied; /* by any program or dispatcher */
	bool dispatcher;
	char occupant[32];
};

int attachment_find(unsigned int ifindex, struct attachment *attachment, struct error *error);

/* Replaces Riffle's earlier program with no gap. After an error that one is still in place. */
int attach_generation(struct generation *generation, unsigned int ifindex, struct error *error);

/* Removes Riffle's programs, except the one with that id, and leaves any others. */
int detach_programs(unsigned int ifindex, __u32 spared_id, struct error *error);
