/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* When a hot shard takes a step, and which member it gains. */
#include <string.h>

#include "fixture.h"
#include "plan/growth.h"
#include "plan/heat.h"

#define HOT "hot: {above: 100, max_shard_size: 6}\n"
#define TENANTS "tenants: {a: 11.0.0.1, b: 11.0.0.2, c: 11.0.0.3, d: 11.0.0.4}\n"

enum {
	SECRETS = 30,
	LONG_MS = 60000,
	ZONES = 3
};

static const struct hot_config hot = { 100, 4 };

static void each_threshold(void **state)
{
	static const struct {
		struct heat heat;
		enum heat_step step;
	} cases[] = {
		{ { 200, 2, 0, false, LONG_MS, LONG_MS }, HEAT_NONE },
		{ { 201, 2, 0, false, HEAT_STEP_MS, 0 }, HEAT_GROW },
		{ { 201, 2, 0, false, HEAT_STEP_MS - 1, 0 }, HEAT_NONE },
		{ { 9999, 2, 0, true, LONG_MS, LONG_MS }, HEAT_NONE },
		{ { 9999, 3, 1, true, LONG_MS, LONG_MS }, HEAT_STILL_NEEDED },
		{ { 9999, 4, 2, false, LONG_MS, LONG_MS }, HEAT_STILL_NEEDED },
		{ { 9999, 5, 3, false, LONG_MS, LONG_MS }, HEAT_SHRINK },
		{ { 161, 3, 1, false, LONG_MS, LONG_MS }, HEAT_STILL_NEEDED },
		{ { 159, 3, 1, false, LONG_MS, COOLING_MS }, HEAT_SHRINK },
		{ { 159, 3, 1, false, LONG_MS, COOLING_MS - 1 }, HEAT_NONE },
		{ { 159, 3, 1, false, HEAT_STEP_MS - 1, LONG_MS }, HEAT_NONE },
		{ { 0, 2, 0, false, LONG_MS, LONG_MS }, HEAT_NONE },
	};

	FOR_EACH(test, cases, ARRAY_SIZE(cases))
		assert_int_equal(heat_step(&hot, test->heat), test->step);
}

static enum heat_step step_at(double rate, unsigned int size)
{
	return heat_step(&hot, (struct heat){ rate, size, size - 1, false, LONG_MS, LONG_MS });
}

static void noise_of_a_tenth_undoes_no_step(void **state)
{
	for (int rate = 0; rate < 600; rate++)
		for (unsigned int size = 1; size < hot.max_shard_size; size++)
			assert_false(step_at(rate * 1.1, size) == HEAT_GROW &&
				     step_at(rate * 0.9, size + 1) == HEAT_SHRINK);
}

static struct grown_shard planned(const struct plan *plan, size_t index)
{
	const struct tenant_config *tenant = &plan->config->services->tenants[index];
	struct grown_shard shard = { tenant, .size = tenant->shard_size };

	memcpy(shard.members, plan->services->members + plan->services->starts[index],
	       shard.size * sizeof(*shard.members));
	return shard;
}

static size_t overlap(const struct grown_shard *a, const struct grown_shard *b)
{
	size_t count = 0;

	FOR_EACH(ours, a->members, a->size)
		FOR_EACH(theirs, b->members, b->size)
			count += *ours == *theirs;
	return count;
}

static void assert_spread(const struct plan *plan, const struct grown_shard *shard)
{
	size_t counts[ZONES] = { 0 };

	FOR_EACH(member, shard->members, shard->size)
		counts[backend_number(plan, *member) % ZONES]++;
	FOR_EACH(count, counts, ZONES)
		assert_in_range(*count, shard->size / ZONES, (shard->size + ZONES - 1) / ZONES);
	assert_int_equal(overlap(shard, shard), shard->size);
}

static bool grow(const struct growth *growth, struct grown_shard *shard)
{
	int next = growth_next(growth, shard, shard->tenant->name);

	if (next < 0)
		return false;
	assert_true(growth_admits(growth, shard, next));
	assert_true(growth_fits(growth->service, shard->members, shard->size, next));
	shard->members[shard->size++] = next;
	return true;
}

static void all_grow_and_keep_zones_and_overlap(void **state)
{
	for (unsigned int secret = 0; secret < SECRETS; secret++) {
		struct plan *plan =
			PLAN(secret, 15, 2, .zones = ZONES, .more = HOT TENANTS "max_overlap: 1\n");
		struct grown_shard shards[4];
		struct growth growth = { plan, plan->config->services, shards, ARRAY_SIZE(shards) };

		for (size_t i = 0; i < ARRAY_SIZE(shards); i++)
			shards[i] = planned(plan, i);
		for (size_t turn = 0; turn < 4 * ARRAY_SIZE(shards); turn++) {
			struct grown_shard *shard = &shards[turn % ARRAY_SIZE(shards)];

			assert_true(grow(&growth, shard) || turn >= ARRAY_SIZE(shards));
			assert_spread(plan, shard);
			FOR_EACH(other, shards, ARRAY_SIZE(shards))
				assert_true(other == shard || overlap(shard, other) <= 1);
		}
		plan_free(plan);
	}
}

static void free_backends_come_first_and_those_that_are_out_never(void **state)
{
	for (unsigned int secret = 0; secret < SECRETS; secret++) {
		struct plan *plan = PLAN(
			secret, 4, 1,
			.more = HOT
			"tenants: {a: {match: 11.0.0.1, backends: [b1]}}\nspares: [{name: s, address: 10.9.9.9}]\n");
		struct growth growth = { plan, plan->config->services,
					 .is_out = (bool[5]){ [2] = true } };
		struct grown_shard shard = { NULL, { 0, 3, 1 }, 1 };

		assert_int_equal(growth_next(&growth, &shard, "x"), 3);
		shard.size++;
		assert_int_equal(growth_next(&growth, &shard, "x"), 1);
		shard.size++;
		assert_int_equal(growth_next(&growth, &shard, "x"), -1);
		assert_false(growth_admits(&growth, &shard, 4));
		plan_free(plan);
	}
}

static void what_no_longer_fits(void **state)
{
	struct plan *plan = PLAN(0, 9, 2, .zones = ZONES, .more = HOT);
	const struct service_config *service = plan->config->services;
	const __u16 members[] = { 0, 1, 2, 3, 4, 5 };

	assert_true(growth_fits(service, members, 2, 8));
	assert_false(growth_fits(service, members, 2, 3));
	assert_false(growth_fits(service, members, 3, 1));
	assert_false(growth_fits(service, members, 6, 6));
	plan_free(plan);
}

RUN_TESTS(TEST(each_threshold), TEST(noise_of_a_tenth_undoes_no_step),
	  TEST(all_grow_and_keep_zones_and_overlap),
	  TEST(free_backends_come_first_and_those_that_are_out_never), TEST(what_no_longer_fits))
