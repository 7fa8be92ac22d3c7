/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* Lengths of time as people write them, and the clock. */
#pragma once

#include <linux/types.h>
#include <stdbool.h>
#include <sys/time.h>

enum {
	SECOND_MS = 1000,
	MINUTE_MS = 60 * SECOND_MS,
	HOUR_MS = 60 * MINUTE_MS
};

struct duration_text {
	char text[24];
};

/* Takes 500ms, 1.5s, 15m, 2h and 1h30m. */
bool duration_parse(const char *text, unsigned int *ms);

/* In the largest unit that is exact. */
struct duration_text duration_text(unsigned int ms);

struct timeval duration_timeval(unsigned int ms);

__u64 monotonic_ms(void);

/* Since 1970. It can jump, so it only orders events between hosts and across reboots. */
__u64 wall_clock_ms(void);
