/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* The one writer of the forwarding tables, for start-up, reload, health and routes alike. */
#pragma once

#include "agent/agent.h"

/*
 * Makes the plan live as a new generation, and takes it over. After an error nothing has changed.
 * `force` accepts a plan that would break connections.
 */
int reconcile_plan(struct agent *agent, struct plan *plan, bool force, struct error *error);

/* Makes the records' news live now. */
void reconcile_now(struct agent *agent);

/* Callbacks, whose context is the agent. */
void reconcile_soon(void *context);
void reconcile_drains(void *context);

/* A new generation of the same plan, for new addresses or for a peer's backends and layouts. */
bool reconcile_rebuild(void *context, const struct layout_image *layouts, size_t count);
void reconcile_next_hops(void *context);
void reconcile_views(evutil_socket_t fd, short what, void *context);
