/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* The table of pins, from user space: reading one, and taking in a peer's. */
#pragma once

#include "datapath/generation.h"

bool pin_find(const struct generation *generation, const struct flow *flow, struct pin *pin);

/* Marks a pin that is in the table. */
void pin_mark(struct tables *tables, const struct pin_news *entry);

/* Applies what a peer knows of a flow, unless the pin here is newer. The slot is this host's. */
void pin_learn(struct generation *generation, const struct pin_news *news);

/* What the program has done to pins, when there are peers to tell. */
struct pin_feed;
typedef void pin_listener(void *context, const struct pin_news *news);

int pin_feed_open(const struct generation *generation, pin_listener *listener, void *context,
		  struct pin_feed **feed, struct error *error);
void pin_feed_close(struct pin_feed *feed);
int pin_feed_fd(const struct pin_feed *feed);

/* Passes some of what is waiting to the listener. The descriptor stays readable if there is more.
 */
void pin_feed_read(struct pin_feed *feed);
