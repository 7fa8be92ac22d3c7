// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
#include "base/duration.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

#include "base/memory.h"

static const struct unit {
	const char *name;
	unsigned int ms;
} units[] = { { "ms", 1 }, { "s", SECOND_MS }, { "m", MINUTE_MS }, { "h", HOUR_MS } };

static const struct unit *unit_at(const char *text)
{
	FOR_EACH(unit, units, ARRAY_SIZE(units))
		if (!strncmp(text, unit->name, strlen(unit->name)))
			return unit;
	return NULL;
}

bool duration_parse(const char *text, unsigned int *ms)
{
	double total = 0.5;

	do {
		char *end;
		double amount = strtod(text, &end);
		const struct unit *unit = unit_at(end + (*end == ' '));

		if (!unit || end == text || end != text + strspn(text, "0123456789."))
			return false;
		total += amount * unit->ms;
		text = end + (*end == ' ') + strlen(unit->name);
	} while (*text);
	if (total > UINT_MAX)
		return false;
	*ms = (unsigned int)total;
	return true;
}

struct duration_text duration_text(unsigned int ms)
{
	struct duration_text result;

	FOR_EACH(unit, units, ARRAY_SIZE(units))
		if (unit == units || (ms && ms % unit->ms == 0))
			snprintf(result.text, sizeof(result.text), "%u%s", ms / unit->ms,
				 unit->name);
	return result;
}

struct timeval duration_timeval(unsigned int ms)
{
	return (struct timeval){ ms / SECOND_MS, ms % SECOND_MS * 1000L };
}

static __u64 read_clock_ms(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return now.tv_sec * SECOND_MS + now.tv_nsec / 1000000;
}

__u64 monotonic_ms(void)
{
	return read_clock_ms(CLOCK_MONOTONIC);
}

__u64 wall_clock_ms(void)
{
	return read_clock_ms(CLOCK_REALTIME);
}
