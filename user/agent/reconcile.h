/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* The one writer of the forwarding tables, for start-up, reload, health and routes alike. */
#pragma once

#include "agent/agent.h"

/* Makes the plan live as a new generation, and takes it over. After an error nothing has changed.
 */
int reconcile_plan(struct agent *agent, struct plan *plan, struct error *error);

/* Reads the configuration again, and logs the result. */
int reconcile_reload(struct agent *agent, struct error *error);

/* Callbacks, whose context is the agent. */
void reconcile_soon(void *context);
void reconcile_next_hops(void *context);
void reconcile_views(evutil_socket_t fd, short what, void *context);
