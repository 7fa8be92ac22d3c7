// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
/* The small parsers in user/base. */
#include "base/duration.h"
#include "base/text.h"
#include "fixture.h"

static void durations_need_a_unit(void **state)
{
	static const char *const bad[] = { "",	   "5",	 "s",	"-1s",	 "1e3s",
					   "0x1s", "1d", "1s ", "9999h", "infs" };
	unsigned int ms;

	assert_true(duration_parse("1.5s", &ms) && ms == 1500);
	assert_true(duration_parse("250 ms", &ms) && ms == 250);
	assert_true(duration_parse("1h30m", &ms) && ms == 90 * MINUTE_MS);
	assert_string_equal(duration_text(ms).text, "90m");
	FOR_EACH(text, bad, ARRAY_SIZE(bad))
		assert_false(duration_parse(*text, &ms));
}

static void endpoints_round_trip(void **state)
{
	static const char *const good[] = { "192.0.2.1:80", "192.0.2.1", "[2001:db8::1]:65535",
					    "[2001:db8::1]" };
	static const char *const bad[] = { "",
					   "[",
					   "[::1",
					   "[::1]80",
					   "192.0.2.1:",
					   "192.0.2.1:0",
					   "192.0.2.1:65536",
					   "192.0.2.1:80x",
					   "192.0.2:80",
					   "192.0.2.01",
					   ":80" };
	struct endpoint endpoint;

	FOR_EACH(text, good, ARRAY_SIZE(good)) {
		assert_true(endpoint_parse(*text, &endpoint));
		assert_string_equal(endpoint_text(&endpoint).text, *text);
	}
	FOR_EACH(text, bad, ARRAY_SIZE(bad))
		assert_false(endpoint_parse(*text, &endpoint));
}

static void prefixes_have_no_stray_bits(void **state)
{
	struct prefix prefix;
	struct error error;

	assert_int_equal(prefix_parse("192.0.2.128/25", &prefix, &error), 0);
	assert_int_equal(prefix.bits, 121);
	assert_int_equal(prefix_parse("2001:DB8::1", &prefix, &error), 0);
	assert_string_equal(prefix_text(&prefix).text, "2001:db8::1/128");
	assert_int_equal(prefix_parse("192.0.2.1/33", &prefix, &error), -EINVAL);
	assert_int_equal(prefix_parse("192.0.2.1/24", &prefix, &error), -EINVAL);
	assert_string_equal(
		error.text,
		"\"192.0.2.1/24\" has bits set past its length; write 192.0.2.0/24 or 192.0.2.1");
}

static void control_characters_never_reach_a_terminal(void **state)
{
	char text[] = "a\x1b[2J \xc2\x9b \xff caf\xc3\xa9\n";

	assert_false(text_is_printable(text));
	text_make_printable(text);
	assert_string_equal(text, "a?[2J ?? ? caf\xc3\xa9?");
	assert_true(text_is_printable(text));
}

RUN_TESTS(TEST(durations_need_a_unit), TEST(endpoints_round_trip),
	  TEST(prefixes_have_no_stray_bits), TEST(control_characters_never_reach_a_terminal))
