// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
#include "plan/health.h"

#include <sys/param.h>

enum {
	CONFIRM_DIVISOR = 5,
	/* A restart is one fall, and a bad release with its rollback is two. */
	FALLS_TO_FLAP = 3,
	FIRST_HOLD_INTERVALS = 8,
	DOUBLINGS_MAX = 20,
};

const char *const health_names[] = { "checking", "up", "down" };

unsigned int verdict_hold_ms(struct verdict verdict, const struct check_config *check, __u64 now_ms)
{
	__u64 hold_ms = (__u64)FIRST_HOLD_INTERVALS * check->interval_ms,
	      down_ms = now_ms - verdict.since_ms;

	if (verdict.health != HEALTH_DOWN || verdict.falls < FALLS_TO_FLAP)
		return 0;
	hold_ms = MIN(hold_ms << MIN(verdict.falls - FALLS_TO_FLAP, DOUBLINGS_MAX),
		      check->damping_ms);
	return hold_ms > down_ms ? hold_ms - down_ms : 0;
}

struct verdict verdict_after(struct verdict verdict, const struct check_config *check, bool passed,
			     __u64 now_ms)
{
	enum health seen = passed ? HEALTH_UP : HEALTH_DOWN;
	bool was_steady = now_ms - verdict.since_ms >= check->damping_ms;

	if (verdict.health == HEALTH_CHECKING)
		return (struct verdict){ .health = seen, .since_ms = now_ms };
	verdict.streak = verdict.health == seen ? 0 : verdict.streak + 1;
	if (verdict.streak < (passed ? check->rise : check->fall) ||
	    verdict_hold_ms(verdict, check, now_ms))
		return verdict;
	if (!passed)
		verdict.falls = was_steady ? 1 : verdict.falls + 1;
	return (struct verdict){ .health = seen, .falls = verdict.falls, .since_ms = now_ms };
}

unsigned int verdict_wait_ms(struct verdict verdict, const struct check_config *check)
{
	bool in_doubt = verdict.health == HEALTH_UP && verdict.streak;

	return in_doubt ? check->interval_ms / CONFIRM_DIVISOR : check->interval_ms;
}
