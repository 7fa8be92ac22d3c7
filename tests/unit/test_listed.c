// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
/* Listed tenants: how many fit, and how few a change moves. */
#include <stdio.h>
#include <string.h>

#include "fixture.h"
#include "plan/population.h"

enum {
	SECRETS = 40,
	ROOM_100_4_2 = 161700 / 4, /* sets of 3 in the fleet, over those in a shard */
};

struct listing {
	unsigned int backends, shard_size, max_overlap, tenants;
};

/* The tenants are t00000, t00001 and so on, so one more leaves the others their indexes. */
static struct plan *plan_listing(struct recipe recipe, struct listing listing)
{
	struct error error;
	struct plan *plan;
	size_t size;
	char *lines;
	FILE *text = must_have(open_memstream(&lines, &size));

	fprintf(text, "unlisted: drop\nmax_overlap: %u\ntenants:\n", listing.max_overlap);
	for (unsigned int i = 0; i < listing.tenants; i++)
		fprintf(text, "  t%05u: 11.0.%u.%u\n", i, i / 256, i % 256);
	fclose(text);
	recipe.backends = listing.backends;
	recipe.shard_size = listing.shard_size;
	recipe.more = lines;
	plan = try_plan(recipe, &error);
	if (!plan)
		assert_non_null(strstr(error.text, "does not fit"));
	free(lines);
	return plan;
}

static struct plan *must_fit(unsigned int secret, struct listing listing)
{
	struct plan *plan = plan_listing((struct recipe){ secret }, listing);

	assert_non_null(plan);
	return plan;
}

static void small_fleets_fill_exactly(void **state)
{
	static const struct listing cases[] = { { 8, 2, 1, 28 }, { 8, 2, 0, 4 }, { 12, 3, 0, 4 } };

	for (unsigned int secret = 0; secret < SECRETS; secret++) {
		FOR_EACH(test, cases, ARRAY_SIZE(cases)) {
			struct listing over = *test;

			over.tenants++;
			plan_free(must_fit(secret, *test));
			assert_null(plan_listing((struct recipe){ secret }, over));
		}
	}
}

static void enough_tenants_fit(void **state)
{
	static const struct listing cases[] = {
		{ 16, 4, 2, 90 },   { 20, 4, 2, 200 },	  { 32, 4, 1, 57 },
		{ 64, 4, 2, 8600 }, { 100, 5, 2, 10700 },
	};

	FOR_EACH(test, cases, ARRAY_SIZE(cases))
		for (unsigned int secret = 0; secret < (test->tenants < 1000 ? SECRETS : 3);
		     secret++)
			plan_free(must_fit(secret, *test));
}

/* How many positions of that tenant's shard differ. */
static unsigned int moved(const struct plan *before, const struct plan *after, size_t tenant)
{
	const __u16 *old = before->services->members + before->services->starts[tenant],
		    *new = after->services->members + after->services->starts[tenant];
	unsigned int count = 0;

	for (size_t i = 0; i < before->config->services->shard_size; i++)
		count += backend_number(before, old[i]) != backend_number(after, new[i]);
	return count;
}

static void a_new_backend_moves_little(void **state)
{
	static const struct {
		unsigned int tenants;
		double most;
	} cases[] = { { ROOM_100_4_2 / 100, 1.25 }, { ROOM_100_4_2 / 10, 1.6 } };

	FOR_EACH(test, cases, ARRAY_SIZE(cases)) {
		double positions = 0;

		for (unsigned int secret = 0; secret < SECRETS; secret++) {
			struct plan *before =
				must_fit(secret, (struct listing){ 100, 4, 2, test->tenants });
			struct plan *after =
				must_fit(secret, (struct listing){ 101, 4, 2, test->tenants });

			for (size_t tenant = 0; tenant < test->tenants; tenant++)
				positions += moved(before, after, tenant);
			plan_free(before);
			plan_free(after);
		}
		print_message("%u tenants: %.2f times the ideal\n", test->tenants,
			      positions * 101 / SECRETS / 4 / test->tenants);
		assert_between(positions * 101 / SECRETS / 4 / test->tenants, 0.9, test->most);
	}
}

static void a_new_tenant_moves_few_others(void **state)
{
	const unsigned int tenants = ROOM_100_4_2 / 10;
	double others = 0;

	for (unsigned int secret = 0; secret < SECRETS; secret++) {
		struct plan *before = must_fit(secret, (struct listing){ 100, 4, 2, tenants });
		struct plan *after = must_fit(secret, (struct listing){ 100, 4, 2, tenants + 1 });

		for (size_t tenant = 0; tenant < tenants; tenant++)
			others += moved(before, after, tenant) > 0;
		plan_free(before);
		plan_free(after);
	}
	print_message("%.2f others move\n", others / SECRETS);
	assert_between(others / SECRETS, 0, 0.6);
}

/* Past a few weights, the planner finds the best backend in another way. */
static void many_weights_rank_as_few_do(void **state)
{
	unsigned int weights[18] = { 0 };
	struct plan *few, *many;
	size_t kept = 0;

	for (unsigned int i = 0; i < 17; i++)
		weights[i] = 1000 - 62 * i;
	few = PLAN(.backends = 16, .shard_size = 3, .weights = weights);
	many = PLAN(.backends = 17, .shard_size = 3, .weights = weights);
	for (size_t at = 0; at < 3UL * ROWS_DEFAULT; at += 3) {
		for (size_t i = at; i < at + 3; i++) {
			if (backend_number(many, many->services->members[i]) == 16)
				break;
			assert_int_equal(backend_number(many, many->services->members[i]),
					 backend_number(few, few->services->members[i]));
			kept++;
		}
	}
	assert_between((double)kept / 3 / ROWS_DEFAULT, 0.99, 0.9999);
	plan_free(few);
	plan_free(many);
}

static void many_zones_carry_equal_load(void **state)
{
	struct plan *plan = PLAN(.backends = 100, .zones = 100, .shard_size = 4);
	struct population rows = unlisted_population(plan, plan->config->services);
	double *shares = population_load(&rows, NULL);

	FOR_EACH(share, shares, 100)
		assert_between(*share * 100, 0.91, 1.09);
	free(shares);
	plan_free(plan);
}

RUN_TESTS(TEST(small_fleets_fill_exactly), TEST(enough_tenants_fit),
	  TEST(a_new_backend_moves_little), TEST(a_new_tenant_moves_few_others),
	  TEST(many_weights_rank_as_few_do), TEST(many_zones_carry_equal_load))
