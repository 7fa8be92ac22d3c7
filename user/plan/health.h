/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* From probe results to verdicts. */
#pragma once

#include "plan/model.h"

struct verdict {
	enum health health;
	unsigned int streak; /* consecutive results that contradict it */
};

/* The first result is a verdict by itself. After that it takes `rise` or `fall` in a row. */
struct verdict verdict_after(struct verdict verdict, const struct check_config *check, bool passed);

/* The wait before the next probe, which is short while a failure wants confirming. */
unsigned int verdict_wait_ms(struct verdict verdict, const struct check_config *check);

extern const char *const health_names[];
