/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/*
 * Other balancers of the same services. They share pins, operators' overrides, and each service's
 * home and settling, which the ready peer with the lowest id decides. `next` is each one's own.
 */
#pragma once

#include <event2/event.h>
#include <jansson.h>

#include "datapath/layouts.h"
#include "datapath/pins.h"

/* What peers need of the agent. */
struct peers_host {
	void *context;
	/* Makes a generation that has peers_guests and these layouts, and calls peers_follow. */
	bool (*rebuild)(void *context, const struct layout_image *layouts, size_t count);
	void (*on_overrides)(void *context);
	void (*sweep_soon)(void *context);
	/* Quarantines and hot shards, which peers pass on whole. */
	json_t *(*export_ledger)(void *context);
	void (*merge_ledger)(void *context, const json_t *books);
};

struct peers *peers_new(struct event_base *base, struct peers_host host);
void peers_free(struct peers *peers);

/* Opens, moves or closes the port. */
int peers_listen(struct peers *peers, const struct config *config, struct error *error);

/* After each new generation. `config` is NULL if that has not changed. */
void peers_follow(struct peers *peers, struct generation *generation, const struct config *config);

/* The backends that the next generation must have slots for. The caller frees the array. */
struct guest *peers_guests(const struct peers *peers, size_t *count);

/* After phases may have changed, and at least every tick of the pin clock. */
void peers_update(struct peers *peers);
void peers_share_overrides(struct peers *peers);

/* Sweeps carry the refreshes of pins, and all the pins that a new peer needs. */
void peers_sweep_begins(struct peers *peers);
void peers_sweep_kept(struct peers *peers, const struct pin_news *entry);
void peers_sweep_ends(struct peers *peers);

/* Whether, since the agent started, each peer has either told all it knows or proved absent. */
bool peers_are_caught_up_with(const struct peers *peers);
size_t peers_connected(const struct peers *peers);
json_t *peers_report(const struct peers *peers);
