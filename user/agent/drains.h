/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* Operators' drains. They live in the records, and in a file that outlasts a reboot. */
#pragma once

#include <jansson.h>

#include "agent/agent.h"

/* Sets the chosen backends' drains if the request has "drained", and reports on them. */
int drains_request(struct agent *agent, const json_t *request, json_t **result,
		   struct error *error);

int drains_save(const struct tables *tables, const char *state_dir, struct error *error);

/* Takes from the file what is newer than the records. A damaged file is logged and passed over. */
void drains_restore(struct tables *tables, const char *state_dir);
