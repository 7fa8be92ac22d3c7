// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
#include "plan/health.h"

enum {
	CONFIRM_DIVISOR = 5
};

const char *const health_names[] = { "checking", "up", "down" };

struct verdict verdict_after(struct verdict verdict, const struct check_config *check, bool passed)
{
	enum health seen = passed ? HEALTH_UP : HEALTH_DOWN;

	if (verdict.health == seen || verdict.health == HEALTH_CHECKING ||
	    ++verdict.streak >= (passed ? check->rise : check->fall))
		return (struct verdict){ .health = seen };
	return verdict;
}

unsigned int verdict_wait_ms(struct verdict verdict, const struct check_config *check)
{
	bool in_doubt = verdict.health == HEALTH_UP && verdict.streak;

	return in_doubt ? check->interval_ms / CONFIRM_DIVISOR : check->interval_ms;
}
