/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* Probes every backend on its service's schedule, and writes the verdicts into the records. */
#pragma once

#include <event2/event.h>

#include "datapath/tables.h"

struct checks;

struct checks *checks_new(struct event_base *base, void (*on_verdict)(void *), void *context);
void checks_free(struct checks *checks);

/* Follows a new generation. A backend whose check is unchanged keeps its rhythm and its streak. */
void checks_follow(struct checks *checks, struct tables *tables, const struct config *config);

/* Why the backend's last failed probe failed, or "". */
const char *checks_last_failure(const struct checks *checks, __u32 slot);
