/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/*
 * An authenticated, encrypted stream of messages between two balancers that have the same secret.
 *
 * Each side opens with a random nonce. A key for each direction comes from the secret and both
 * nonces, and messages are numbered, so none can be replayed, reordered or reflected.
 */
#pragma once

#include <event2/event.h>
#include <sodium.h>
#include <stdbool.h>

#include "base/address.h"

struct channel_key {
	unsigned char bytes[crypto_generichash_KEYBYTES];
};

/* Neither is ever called from inside a channel_ function. After on_closed, free the channel. */
struct channel_handlers {
	void (*on_open)(void *context);
	void (*on_message)(void *context, int type, void *bytes, size_t size);
	void (*on_closed)(void *context, const char *why);
	void *context;
};

struct channel;

/* Takes over an accepted socket or, if `fd` is -1, connects to `endpoint`. */
struct channel *channel_new(struct event_base *base, int fd, const struct endpoint *endpoint,
			    const struct channel_key *key, struct channel_handlers handlers);
void channel_free(struct channel *channel);

/* The first message must be short. A channel closes if it hears nothing for a few seconds. */
void channel_send(struct channel *channel, int type, const void *bytes, size_t size);

/* Closes it on the next turn of the loop. */
void channel_fail(struct channel *channel, const char *why);
