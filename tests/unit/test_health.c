// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
#include "fixture.h"
#include "plan/health.h"

static const struct check_config check = { .interval_ms = 500, .rise = 3, .fall = 2 };

/* Results are + and -. After each, the health is U or D. */
static void expect(const char *results, const char *healths)
{
	struct verdict verdict = { HEALTH_CHECKING };

	for (; *results; results++, healths++) {
		verdict = verdict_after(verdict, &check, *results == '+');
		assert_int_equal(verdict.health, *healths == 'U' ? HEALTH_UP : HEALTH_DOWN);
	}
}

static void only_consecutive_results_count(void **state)
{
	expect("+-+-+--", "UUUUUUD");
	expect("-++-++-+++", "DDDDDDDDDU");
}

static void a_failure_is_confirmed_quickly(void **state)
{
	assert_int_equal(verdict_wait_ms((struct verdict){ HEALTH_UP, 0 }, &check), 500);
	assert_int_equal(verdict_wait_ms((struct verdict){ HEALTH_UP, 1 }, &check), 100);
	assert_int_equal(verdict_wait_ms((struct verdict){ HEALTH_DOWN, 1 }, &check), 500);
}

RUN_TESTS(TEST(only_consecutive_results_count), TEST(a_failure_is_confirmed_quickly))
