/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* Reads one of the program's ring buffers. */
#pragma once

#include "datapath/generation.h"

struct ring;
typedef void ring_listener(void *context, const void *record, size_t size);

int ring_open(const struct generation *generation, enum map map, ring_listener *listener,
	      void *context, struct ring **ring, struct error *error);
void ring_close(struct ring *ring);

/* It stays readable while there is more. */
int ring_fd(const struct ring *ring);

/* Passes at most that many records to the listener. */
void ring_read(struct ring *ring, size_t most);
