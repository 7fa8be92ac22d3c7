/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* Whether routers should send a service's traffic to this host. Each gives why not, or NULL. */
#pragma once

#include "agent/agent.h"

const char *host_trouble(const struct agent *agent);
const char *service_trouble(const struct tables *tables, __u32 id);
