/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* The table of pins, from user space: reading one, and taking in a peer's. */
#pragma once

#include "datapath/generation.h"

bool pin_find(const struct generation *generation, const struct flow *flow, struct pin *pin);

/* Marks a pin that is in the table, and returns its tenant's id. */
__u64 pin_mark(struct tables *tables, const struct pin_news *entry);

/* Applies what a peer knows of a flow, unless the pin here is newer. The slot is this host's. */
void pin_learn(struct generation *generation, const struct pin_news *news);

typedef void pin_listener(void *context, const struct pin_news *news);
