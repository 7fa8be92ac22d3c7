// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
#include <fnmatch.h>
#include <string.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/text.h"
#include "cli/client.h"
#include "cli/commands.h"
#include "cli/load.h"
#include "cli/output.h"
#include "datapath/transit.h"
#include "report/capture.h"
#include "report/explain.h"

/* Small enough that the agent is soon back with its checks, and memory stays flat. */
enum {
	BATCH_QUERIES = 1000
};

static const struct command_option down_option = {
	"down", "BACKEND", "with -c, suppose that this backend fails its check", .repeats = true
};

static const struct command_option capture_option = {
	"capture", "FILE", "explain each TCP and UDP packet of a pcap file", .letter = 'r'
};

struct session {
	const struct invocation *invocation;
	struct plan *plan; /* NULL when the agent answers */
	struct tables tables;
	json_t *batch;
	size_t answered;
	bool reads_capture;
};

static int suppose_down(struct tables *tables, const char *name, struct error *error)
{
	bool found = false;

	FOR_EACH(record, tables->backend_records, tables->size.backend_records) {
		if (record->service != NO_SERVICE && !strcmp(record->name, name)) {
			record->health = HEALTH_DOWN;
			found = true;
		}
	}
	return found ? 0 : fail(error, -ENOENT, "no backend is named \"%s\"", name);
}

static int build_offline(struct session *session, struct error *error)
{
	int err = load_plan(session->invocation, &config_option, &session->plan, error);
	struct tables *tables = &session->tables;
	const char *name;

	err = err ?: tables_build(tables, session->plan, &(struct history){ 0 }, error);
	if (err)
		return err;
	FOR_EACH(record, tables->backend_records, tables->size.backend_records) {
		record->health = HEALTH_UP;
		record->reach = REACH_OK;
	}
	for (size_t i = 0; !err && (name = option_nth(session->invocation, &down_option, i)); i++)
		err = suppose_down(tables, name, error);
	transit_publish(tables);
	return err;
}

static void print_text(const json_t *answer)
{
	printf("%s\n", text_at(answer, "query"));
	if (*text_at(answer, "service"))
		printf("  service  %s\n", text_at(answer, "service"));
	if (*text_at(answer, "tenant") || flag_at(answer, "no_key")) {
		if (flag_at(answer, "no_key"))
			printf("  tenant   none: there is no readable key");
		else
			printf("  tenant   %s, %s", text_at(answer, "tenant"),
			       flag_at(answer, "listed") ? "listed" : "unlisted");
		if (json_is_integer(json_object_get(answer, "row")))
			printf(", in row %lld", integer_at(answer, "row"));
		printf("\n  shard   %s",
		       json_array_size(json_object_get(answer, "shard")) ? "" : " none");
		print_words(json_object_get(answer, "shard"));
		putchar('\n');
	}
	if (*text_at(answer, "why"))
		printf("  backend  %s: %s\n",
		       *text_at(answer, "backend") ? text_at(answer, "backend") : "none",
		       text_at(answer, "why"));
	if (*text_at(answer, "if_open"))
		printf("           %s, if the connection is already open\n",
		       text_at(answer, "if_open"));
}

static void print_answer(struct session *session, const json_t *answer)
{
	if (option_value(session->invocation, &json_option)) {
		fputs(session->answered ? ",\n" : "[\n", stdout);
		json_dumpf(answer, stdout, 0);
	} else {
		print_text(answer);
	}
	session->answered++;
}

static int answer_batch(struct session *session, struct error *error)
{
	json_t *request = json_pack("{s:s, s:b, s:s*, s:O}", "command", "explain", "readdress",
				    session->reads_capture, "service",
				    option_value(session->invocation, &service_option), "queries",
				    session->batch);
	json_t *answers = NULL, *answer;
	size_t i;
	int err = session->plan
			  ? explain(session->plan, &session->tables, NULL, request, &answers, error)
			  : ask_agent(session->invocation, json_incref(request), &answers, error);

	if (!err)
		json_array_foreach(answers, i, answer)
			print_answer(session, answer);
	json_decref(answers);
	json_decref(request);
	json_array_clear(session->batch);
	return err;
}

static int ask(void *context, char *query, struct error *error)
{
	struct session *session = context;
	query += strspn(query, " \t");
	for (size_t end = strlen(query); end && strchr(" \t\r\n", query[end - 1]); end--)
		query[end - 1] = '\0';
	if (!*query)
		return 0;
	for (char *tab = query; (tab = strchr(tab, '\t'));)
		*tab = ' ';
	text_make_printable(query);
	json_array_append_new(session->batch, json_string(query));
	return json_array_size(session->batch) < BATCH_QUERIES ? 0 : answer_batch(session, error);
}

static int ask_each_line(struct session *session, struct error *error)
{
	char *line = NULL;
	size_t room = 0;
	int err = 0;

	while (!err && getline(&line, &room, stdin) >= 0)
		err = ask(session, line, error);
	free(line);
	return err;
}

static int ask_capture(struct session *session, const char *path, struct error *error)
{
	int err = answer_batch(session, error);

	session->reads_capture = true;
	err = err ?: capture_read(path, ask, session, error);
	err = err ?: answer_batch(session, error);
	session->reads_capture = false;
	return err;
}

static bool names_capture(const char *word)
{
	return !fnmatch("*.?(p)cap?(ng)", word, FNM_EXTMATCH) && !access(word, F_OK);
}

static int ask_operands(struct session *session, struct error *error)
{
	char **words = session->invocation->operands;
	int err = 0;

	for (size_t left = session->invocation->operand_count; left && !err; left--, words++) {
		if (!strcmp(*words, "-")) {
			err = ask_each_line(session, error);
		} else if (names_capture(*words)) {
			err = ask_capture(session, *words, error);
		} else if (left >= 3 &&
			   (!strcasecmp(*words, "tcp") || !strcasecmp(*words, "udp"))) {
			char *flow = format_text("%s %s %s", words[0], words[1], words[2]);

			err = ask(session, flow, error);
			free(flow);
			words += 2;
			left -= 2;
		} else {
			err = ask(session, *words, error);
		}
	}
	return err ?: answer_batch(session, error);
}

static int run(const struct invocation *invocation, struct error *error)
{
	struct session session = { invocation, .batch = json_array() };
	const char *capture = option_value(invocation, &capture_option);
	int err = 0;

	if (!invocation->operand_count && !capture)
		err = fail(error, MISUSE, "give a key, a flow or a capture");
	else if (option_value(invocation, &config_option))
		err = build_offline(&session, error);
	else if (option_value(invocation, &down_option))
		err = fail(error, MISUSE, "--down needs -c; the agent answers with real health");
	err = err ?: ask_operands(&session, error);
	if (!err && capture)
		err = ask_capture(&session, capture, error);
	if (option_value(invocation, &json_option) && (session.answered || !err))
		puts(session.answered ? "\n]" : "[]");
	json_decref(session.batch);
	tables_free(&session.tables);
	plan_free(session.plan);
	return err;
}

const struct command explain_command = {
	.name = "explain",
	.operands = "QUERY...",
	.summary = "Say where a key or a flow goes, and why",
	.details =
		"A query is a key, such as 192.0.2.7, or a flow: tcp 192.0.2.7:40000 203.0.113.1:80.\n"
		"A flow in quotes can end with its datagram's key. A file named *.pcap is read as a capture.\n"
		"- reads one from each line of standard input. With -c the answer comes from that file,\n"
		"with every backend up. Otherwise the running agent answers.\n",
	.options = { &config_option, &service_option, &down_option, &capture_option, &json_option,
		     &state_dir_option },
	.run = run,
};
