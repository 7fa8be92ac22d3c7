/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* A short digest of all that decides where a flow goes. Two balancers agree if theirs are equal. */
#pragma once

#include "plan/plan.h"

struct fingerprint {
	char text[17];
};

/* Keyed by the secret, which it does not reveal. The interface, checks and metrics are left out. */
struct fingerprint plan_fingerprint(const struct plan *plan);
