/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* From probe results to verdicts. */
#pragma once

#include "plan/model.h"

struct verdict {
	enum health health;
	unsigned int streak; /* consecutive results that contradict it */
	unsigned int falls;  /* since it last stayed up for the whole of `damping` */
	__u64 since_ms;
};

/*
 * The first result is a verdict by itself. After that it takes `rise` or `fall` in a row, and a
 * backend that is flapping must also wait out its hold. Nothing delays a fall.
 */
struct verdict verdict_after(struct verdict verdict, const struct check_config *check, bool passed,
			     __u64 now_ms);

/* How much longer it is held down for flapping, or 0. */
unsigned int verdict_hold_ms(struct verdict verdict, const struct check_config *check,
			     __u64 now_ms);

/* The wait before the next probe, which is short while a failure wants confirming. */
unsigned int verdict_wait_ms(struct verdict verdict, const struct check_config *check);

extern const char *const health_names[];
