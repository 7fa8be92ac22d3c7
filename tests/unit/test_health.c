// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
#include "base/memory.h"
#include "fixture.h"
#include "plan/health.h"

static const struct check_config check = { .interval_ms = 500, .rise = 3, .fall = 2 };

/* Results are + and -. After each, the health is U or D. */
static void expect(const char *results, const char *healths)
{
	struct verdict verdict = { HEALTH_CHECKING };

	for (; *results; results++, healths++) {
		verdict = verdict_after(verdict, &check, *results == '+', 0);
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

struct history {
	struct check_config check;
	struct verdict verdict;
	__u64 now_ms;
};

/* Gives the same result at every interval, and returns how long the verdict took to follow. */
static __u64 time_until(struct history *history, enum health health)
{
	__u64 began_ms = history->now_ms;

	while (history->verdict.health != health) {
		history->now_ms += history->check.interval_ms;
		history->verdict = verdict_after(history->verdict, &history->check,
						 health == HEALTH_UP, history->now_ms);
	}
	return history->now_ms - began_ms;
}

static __u64 flap(struct history *history)
{
	assert_int_equal(time_until(history, HEALTH_DOWN), 1000);
	return time_until(history, HEALTH_UP);
}

static void flapping_doubles_the_hold_and_steadiness_ends_it(void **state)
{
	static const unsigned int downs_ms[] = { 1500, 1500, 4000, 8000, 16000, 32000 };
	struct history history = { check, { HEALTH_UP } };

	history.check.damping_ms = 60000;
	for (size_t i = 0; i < 100; i++)
		assert_int_equal(flap(&history), i < ARRAY_SIZE(downs_ms) ? downs_ms[i] : 60000);
	history.now_ms += 60000;
	assert_int_equal(flap(&history), 1500);
}

static void a_hold_that_ends_is_not_a_pass(void **state)
{
	struct check_config damped = { .interval_ms = 500, .rise = 2, .damping_ms = 60000 };
	struct verdict verdict = { HEALTH_DOWN, .falls = 3 };

	assert_int_equal(verdict_hold_ms(verdict, &damped, 1000), 3000);
	assert_int_equal(verdict_after(verdict, &damped, false, 90000).health, HEALTH_DOWN);
	assert_int_equal(verdict_after(verdict, &damped, true, 90000).health, HEALTH_DOWN);
}

static void damping_can_be_off(void **state)
{
	struct history history = { check, { HEALTH_UP } };

	for (int i = 0; i < 10; i++)
		assert_int_equal(flap(&history), 1500);
}

RUN_TESTS(TEST(only_consecutive_results_count), TEST(a_failure_is_confirmed_quickly),
	  TEST(flapping_doubles_the_hold_and_steadiness_ends_it),
	  TEST(a_hold_that_ends_is_not_a_pass), TEST(damping_can_be_off))
