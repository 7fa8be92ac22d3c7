/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* The agent: one thread and one event loop, around the live generation. */
#pragma once

#include <event2/event.h>

#include "datapath/generation.h"
#include "plan/fingerprint.h"

struct agent {
	const char *config_path;
	const char *state_dir;
	int state_dir_claim, interface_claim;
	unsigned int ifindex;

	struct plan *plan;
	struct fingerprint fingerprint;
	struct generation *generation;

	struct event_base *base;
	struct event *publish;
	struct next_hops *next_hops;
	struct checks *checks;
	struct control *control;
	struct web *web;
	bool announced;

	/* Why the loop was stopped, if it was for an error. */
	int failure;
	struct error *error;
};

/* Runs until SIGTERM or SIGINT, and leaves the kernel forwarding. */
int agent_run(const char *config_path, const char *state_dir, struct error *error);
