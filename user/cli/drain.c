/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
#include <unistd.h>

#include "base/log.h"
#include "cli/client.h"
#include "cli/commands.h"
#include "cli/output.h"

enum {
	POLL_US = 200000,
	POLLS_WITHOUT_AGENT = 300 /* long enough for it to be restarted */
};

static const struct command_option zone_option = { "zone", "ZONE", "every backend of this zone",
						   .repeats = true };
static const struct command_option wait_option = { "wait", NULL,
						   "return when it is safe to stop them" };
static const struct command_option only_service_option = { "service", "NAME",
							   "in this service only", .letter = 's' };

/* Takes the array, and returns it, or NULL if a word is not UTF-8. */
static json_t *with_word(json_t *words, const char *word)
{
	if (!json_array_append_new(words, json_string(word)))
		return words;
	json_decref(words);
	return NULL;
}

/* Without `drained` it only asks. */
static int ask(const struct invocation *invocation, json_t *drained, json_t **result,
	       struct error *error)
{
	json_t *backends = json_array(), *zones = json_array();
	const char *zone;

	for (size_t i = 0; i < invocation->operand_count; i++)
		backends = with_word(backends, invocation->operands[i]);
	for (size_t i = 0; (zone = option_nth(invocation, &zone_option, i)); i++)
		zones = with_word(zones, zone);
	return ask_agent(invocation,
			 json_pack("{s:s, s:o, s:o, s:s, s:o*}", "command", "drain", "backends",
				   backends, "zones", zones, "service",
				   option_value(invocation, &only_service_option) ?: "", "drained",
				   drained),
			 result, error);
}

static int set_drained(const struct invocation *invocation, bool drained, struct error *error)
{
	const json_t *warning;
	json_t *result;
	size_t i;
	int err;

	if (!invocation->operand_count && !option_value(invocation, &zone_option))
		return fail(error, MISUSE, "give a backend, or --zone");
	err = ask(invocation, json_boolean(drained), &result, error);
	if (err)
		return err;
	json_array_foreach(json_object_get(result, "warnings"), i, warning)
		log_line("%s", json_string_value(warning));
	json_decref(result);
	return 0;
}

static int wait_until_safe(const struct invocation *invocation, struct error *error)
{
	for (int polls = 0, unanswered = 0;; polls++, usleep(POLL_US)) {
		json_t *result;
		int err = ask(invocation, NULL, &result, error);
		long long waiting;

		if ((err == -ECONNREFUSED || err == -ECONNRESET) &&
		    ++unanswered < POLLS_WITHOUT_AGENT)
			continue;
		if (err)
			return err;
		unanswered = 0;
		waiting = integer_at(result, "in_use");
		if (waiting && !polls)
			log_line(
				"waiting %lld s for idle connections to show themselves, and then for the last to end",
				integer_at(result, "remaining_ms") / 1000);
		json_decref(result);
		if (!waiting)
			return 0;
	}
}

static int run_drain(const struct invocation *invocation, struct error *error)
{
	int err = set_drained(invocation, true, error);

	return !err && option_value(invocation, &wait_option) ? wait_until_safe(invocation, error)
							      : err;
}

static int run_undrain(const struct invocation *invocation, struct error *error)
{
	return set_drained(invocation, false, error);
}

const struct command drain_command = {
	.name = "drain",
	.operands = "[BACKEND]...",
	.summary = "Give backends no new connections, and let the open ones finish",
	.details =
		"A backend is given by its name or its address. It stays drained until `riffle undrain`.\n",
	.options = { &zone_option, &only_service_option, &wait_option, &state_dir_option },
	.run = run_drain,
};

const struct command undrain_command = {
	.name = "undrain",
	.operands = "[BACKEND]...",
	.summary = "Give drained backends new connections again",
	.options = { &zone_option, &only_service_option, &state_dir_option },
	.run = run_undrain,
};
