/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/*
 * Keeps a route in `route_table` for each service address that can be served from here, for a
 * routing daemon to export. Routes outlast the agent, as forwarding does.
 */
#pragma once

#include "agent/agent.h"

int service_routes_open(struct agent *agent, struct service_routes **routes, struct error *error);
void service_routes_close(struct service_routes *routes);

/* Removes all that Riffle added for that interface. */
int service_routes_withdraw(unsigned int ifindex, struct error *error);
