/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* The work that time brings: advancing the pin clock, settling changes, and sweeping the pins. */
#pragma once

#include "agent/agent.h"

struct upkeep *upkeep_new(struct agent *agent);
void upkeep_free(struct upkeep *upkeep);

/* After the agent's generation has changed. `previous` may be NULL. */
void upkeep_follow(struct upkeep *upkeep, const struct generation *previous);

/* The context is the agent. */
void upkeep_sweep_soon(void *context);

/* Settles what is due, and stops checking backends that are gone. */
void upkeep_advance(struct agent *agent);
