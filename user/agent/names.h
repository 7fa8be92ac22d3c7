/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* Keeps the addresses of backends that are given by DNS name up to date. */
#pragma once

#include "agent/agent.h"

struct names *names_new(struct agent *agent);
void names_free(struct names *names);

/* After the agent's plan has changed. */
void names_follow(struct names *names);

/* Whether every name has been looked up since then, and the tables have the answers. */
bool names_are_live(const struct names *names);
