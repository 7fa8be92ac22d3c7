/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* The two tc filters that send probes by the clients' path, and their table of probes. */
#pragma once

#include "base/error.h"
#include "riffle/probe.h"

struct detours;

/* Loads the programs and attaches them, in place of any that an earlier agent left. */
int detours_open(unsigned int ifindex, struct detours **detours, struct error *error);

/* Leaves the filters on: adding or removing a qdisc pauses all that the host sends. */
void detours_close(struct detours *detours);

/* Whether someone has taken a filter off, and how to put it back. */
bool detours_are_detached(const struct detours *detours);
int detours_attach(const struct detours *detours, struct error *error);

/* Removes any agent's filters, and the qdisc if it was added for them and has no others. */
int detours_detach(unsigned int ifindex, struct error *error);

/* These return a negative errno. `take` removes the entry, and yields what became of it. */
int detours_add(const struct detours *detours, const struct probe_key *key,
		const struct probe_detour *detour);
int detours_take(const struct detours *detours, const struct probe_key *key,
		 struct probe_detour *detour);
