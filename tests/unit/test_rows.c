// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
/* The rows of unlisted tenants: balance, spread, and how little a change moves. */
#include <math.h>

#include "fixture.h"
#include "plan/score.h"

enum {
	SECRETS = 5
};

static unsigned int member(const struct plan *plan, size_t row, size_t position)
{
	return backend_number(
		plan, plan->services->members[row * plan->config->services->shard_size + position]);
}

static bool row_has(const struct plan *plan, size_t row, unsigned int backend)
{
	for (size_t position = 0; position < plan->config->services->shard_size; position++)
		if (member(plan, row, position) == backend)
			return true;
	return false;
}

/* By backend number, as a multiple of the mean. */
static double *loads(const struct plan *plan)
{
	const struct service_config *service = plan->config->services;
	double *load = allocate(service->backend_count, sizeof(*load));
	size_t members = (size_t)service->row_count * service->shard_size;

	FOR_EACH(index, plan->services->members, members)
		load[backend_number(plan, *index)] +=
			(double)service->backend_count / (double)members;
	return load;
}

static void load_is_even(void **state)
{
	static const struct {
		unsigned int backends;
		double most;
	} cases[] = { { 8, 1.03 }, { 100, 1.09 }, { 2048, 1.45 } };

	FOR_EACH(test, cases, ARRAY_SIZE(cases)) {
		struct plan *plan = PLAN(.backends = test->backends, .shard_size = 4);
		double *load = loads(plan);

		FOR_EACH(share, load, test->backends)
			assert_between(*share, 2 - test->most, test->most);
		free(load);
		plan_free(plan);
	}
}

static void every_pair_of_eight_is_as_likely(void **state)
{
	struct plan *plan = PLAN(.backends = 8, .shard_size = 2);
	double rows[8][8] = { 0 };

	for (size_t row = 0; row < ROWS_DEFAULT; row++)
		rows[member(plan, row, 0)][member(plan, row, 1)]++;
	for (int a = 0; a < 8; a++) {
		assert_true(rows[a][a] == 0);
		for (int b = 0; b < a; b++)
			assert_between((rows[a][b] + rows[b][a]) * 28 / ROWS_DEFAULT, 0.9, 1.1);
	}
	plan_free(plan);
}

static void load_follows_weight(void **state)
{
	static const unsigned int weights[] = { 1, 2, 4, 0 };
	struct plan *plan = PLAN(.backends = 99, .shard_size = 4, .weights = weights);
	double *load = loads(plan), by_weight[3] = { 0 };

	for (int backend = 0; backend < 99; backend++)
		by_weight[backend % 3] += load[backend] / 99;
	for (int tier = 0; tier < 3; tier++)
		assert_between(by_weight[tier] * 7 / weights[tier], 0.96, 1.04);
	free(load);
	plan_free(plan);
}

static void rows_spread_over_zones_without_repeats(void **state)
{
	for (unsigned int size = 1; size <= 11; size++) {
		struct plan *plan =
			PLAN(.backends = 11, .zones = 3, .shard_size = size, .more = "rows: 500");

		for (size_t row = 0; row < 500; row++) {
			unsigned int in_zone[3] = { 0 }, seen = 0;

			for (size_t position = 0; position < size; position++) {
				in_zone[member(plan, row, position) % 3]++;
				seen |= 1 << member(plan, row, position);
			}
			assert_int_equal(__builtin_popcount(seen), size);
			FOR_EACH(count, in_zone, 3)
				assert_in_range(*count, size / 3, (size + 2) / 3);
		}
		plan_free(plan);
	}
}

/* The share of positions that differ. No row may lose more than one member. */
static double movement(const struct plan *before, const struct plan *after)
{
	const struct service_config *service = before->config->services;
	double moved = 0;

	for (size_t row = 0; row < service->row_count; row++) {
		unsigned int lost = 0;

		for (size_t position = 0; position < service->shard_size; position++) {
			moved += member(before, row, position) != member(after, row, position);
			lost += !row_has(after, row, member(before, row, position));
		}
		assert_in_range(lost, 0, 1);
	}
	return moved / service->row_count / service->shard_size;
}

static void a_new_backend_moves_little(void **state)
{
	static const struct {
		unsigned int backends, shard_size;
		double most;
	} cases[] = { { 100, 4, 1.10 }, { 8, 2, 1.15 }, { 8, 4, 1.35 } };

	FOR_EACH(test, cases, ARRAY_SIZE(cases)) {
		double moved = 0;

		for (unsigned int secret = 0; secret < SECRETS; secret++) {
			struct plan *before = PLAN(secret, test->backends, test->shard_size,
						   .more = "rows: 16384");
			struct plan *after = PLAN(secret, test->backends + 1, test->shard_size,
						  .more = "rows: 16384");

			moved += movement(before, after) / SECRETS;
			plan_free(before);
			plan_free(after);
		}
		assert_between(moved * (test->backends + 1), 0.9, test->most);
	}
}

static void a_longer_row_starts_with_the_shorter(void **state)
{
	static const unsigned int weights[] = { 3, 1, 0 };
	struct plan *shorter =
		PLAN(.backends = 30, .shard_size = 4, .zones = 3, .weights = weights);
	struct plan *longer = PLAN(.backends = 30, .shard_size = 5, .zones = 3, .weights = weights);

	for (size_t row = 0; row < ROWS_DEFAULT; row++)
		assert_memory_equal(shorter->services->members + 4 * row,
				    longer->services->members + 5 * row, 4 * sizeof(__u16));
	plan_free(shorter);
	plan_free(longer);
}

static void rows_follow_the_secret_and_not_line_order(void **state)
{
	struct plan *plan = PLAN(1, 50, 4, .zones = 2),
		    *reversed = PLAN(1, 50, 4, .zones = 2, .reversed = true);
	struct plan *other = PLAN(2, 50, 4, .zones = 2);
	size_t bytes = sizeof(__u16) * 4 * ROWS_DEFAULT;

	assert_memory_equal(plan->services->members, reversed->services->members, bytes);
	assert_memory_not_equal(plan->services->members, other->services->members, bytes);
	plan_free(plan);
	plan_free(reversed);
	plan_free(other);
}

static void a_new_replica_moves_no_tenant_to_another_group(void **state)
{
	struct plan *before = PLAN(.backends = 8, .groups = 4),
		    *after = PLAN(.backends = 9, .groups = 4);
	double rows[4] = { 0 };

	for (size_t row = 0; row < ROWS_DEFAULT; row++) {
		unsigned int group = member(before, row, 0) % 4;

		assert_int_equal(member(before, row, 1) % 4, group);
		assert_int_equal(member(after, row, 0) % 4, group);
		assert_int_equal(after->services->members[3 * row + 2] == 9, group != 0);
		rows[group]++;
	}
	FOR_EACH(count, rows, 4)
		assert_between(*count * 4 / ROWS_DEFAULT, 0.97, 1.03);
	plan_free(before);
	plan_free(after);
}

static void vector_scores_equal_scalar_ones(void **state)
{
	__u32 salts[67], multipliers[67], scores[67];

	for (__u32 count = 1; count <= 67; count++) {
		size_t lowest = 0;

		salts[count - 1] = hash_again(1, count);
		multipliers[count - 1] = hash_again(2, count) | 1;
		score_all(count, salts, multipliers, scores, count);
		for (size_t i = 0; i < count; i++) {
			assert_int_equal(scores[i], score_of(count, salts[i], multipliers[i]));
			lowest = scores[i] < scores[lowest] ? i : lowest;
		}
		assert_int_equal(score_lowest(scores, count), lowest);
	}
}

static void cost_is_the_logarithm(void **state)
{
	for (__u64 score = 0; score < 1U << 31; score += 1 + score / 1000) {
		double exact = -log2(1 - ldexp((double)score, -31));

		assert_between(ldexp((double)score_cost(score), -32), exact - 1e-6, exact + 1e-6);
		assert_true(score_cost(score) >= 2 * score &&
			    score_cost(score + 1) >= score_cost(score));
	}
}

RUN_TESTS(TEST(load_is_even), TEST(every_pair_of_eight_is_as_likely), TEST(load_follows_weight),
	  TEST(rows_spread_over_zones_without_repeats), TEST(a_new_backend_moves_little),
	  TEST(a_longer_row_starts_with_the_shorter),
	  TEST(rows_follow_the_secret_and_not_line_order),
	  TEST(a_new_replica_moves_no_tenant_to_another_group),
	  TEST(vector_scores_equal_scalar_ones), TEST(cost_is_the_logarithm))
