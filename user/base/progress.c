// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
#include "base/progress.h"

#include <stdio.h>
#include <unistd.h>

#include "base/duration.h"

enum {
	FIRST_DRAWN_MS = 250,
	REDRAWN_MS = 100,
	WIDTH = 40
};

void progress_bar(size_t done, size_t total)
{
	static const char full[WIDTH + 1] = "########################################";
	static __u64 due_ms;
	static bool drawn;

	if (done >= total) {
		if (drawn)
			fputs("\r\033[K", stderr);
		due_ms = drawn = false;
	} else if (!due_ms) {
		due_ms = monotonic_ms() + FIRST_DRAWN_MS;
	} else if (monotonic_ms() >= due_ms && isatty(STDERR_FILENO)) {
		fprintf(stderr, "\rplanning [%-*.*s] %3zu%%", WIDTH, (int)(WIDTH * done / total),
			full, 100 * done / total);
		due_ms = monotonic_ms() + REDRAWN_MS;
		drawn = true;
	}
}
