/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/*
 * Grows and shrinks the shards of busy tenants. Each balancer goes by its own traffic, and keeps
 * saying so while it needs a size, so peers have the largest that any of them needs.
 */
#pragma once

#include <jansson.h>

#include "agent/agent.h"

struct hot_shards *hot_shards_new(struct agent *agent);
void hot_shards_free(struct hot_shards *hot);

/* The service's grown shards, and how many steps this agent has made. */
json_t *hot_shards_report(const struct hot_shards *hot, const struct service_config *service);
