// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
/* Building tables: positions, and what carries over from one generation to the next. */

#include "datapath/decide.h"
#include "datapath/transit.h"
#include "datapath/views.h"
#include "fixture.h"

static struct tables build(struct plan *plan)
{
	struct tables tables;

	assert_int_equal(tables_build(&tables, plan, &(struct history){ 0 }, &(struct error){ "" }),
			 0);
	plan_free(plan);
	return tables;
}

static void positions_are_even_and_consistent(void **state)
{
	struct tables tables = build(PLAN(.backends = 64, .shard_size = 64, .more = "rows: 1"));

	for (unsigned int size = 2; size <= 64; size++) {
		unsigned int buckets[64] = { 0 };

		for (size_t bucket = 0; bucket < 4096; bucket++) {
			__u8 position = tables.positions[size - 1].position[bucket];

			buckets[position]++;
			if (position != size - 1)
				assert_int_equal(position,
						 tables.positions[size - 2].position[bucket]);
		}
		FOR_EACH(count, buckets, size)
			assert_in_range(*count, 4096 / size, 4096 / size + 1);
	}
	tables_free(&tables);
}

static void both_widths_of_member_give_the_planned_row(void **state)
{
	for (unsigned int backends = 256; backends <= 257; backends++) {
		struct plan *plan = PLAN(.backends = backends, .shard_size = 3);
		struct tables tables = build(PLAN(.backends = backends, .shard_size = 3));

		for (__u32 source = 0; source < 5000; source++) {
			struct decision decision = decide(
				&tables, 1, &(struct question){ { address_from_ipv4(source) } },
				NO_BACKEND);

			for (size_t i = 0; i < 3; i++) {
				__u16 index = plan->services->members[3 * decision.row + i];

				assert_string_equal(tables.backend_records[decision.shard[i]].name,
						    plan->config->services->backends[index].name);
			}
		}
		tables_free(&tables);
		plan_free(plan);
	}
}

static void a_service_opens_only_when_all_have_a_verdict(void **state)
{
	struct tables tables = build(PLAN(.backends = 2, .shard_size = 2, .more = "rows: 1"));

	tables.backend_records[1].health = HEALTH_UP;
	tables.backend_records[1].reach = REACH_OK;
	transit_publish(&tables);
	assert_false(views_are_open(&tables) || views_is_serving(&tables, 1));
	tables.backend_records[2].health = HEALTH_DOWN;
	transit_publish(&tables);
	assert_true(views_are_open(&tables) && views_is_serving(&tables, 1));
	assert_false(views_is_serving(&tables, 2));
	tables_free(&tables);
}

RUN_TESTS(TEST(positions_are_even_and_consistent), TEST(both_widths_of_member_give_the_planned_row),
	  TEST(a_service_opens_only_when_all_have_a_verdict))
