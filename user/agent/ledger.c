/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
#include "agent/ledger.h"

#include <string.h>
#include <sys/param.h>

#include "agent/reconcile.h"
#include "base/json.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/state_file.h"
#include "base/timer.h"
#include "peers/peers.h"
#include "report/query.h"

#define LEDGER_FILE "tenants.json"

enum {
	LEDGER_FILE_VERSION = 1,
	REVIEW_MS = 5000,
	/* For a peer that was away to hear that an entry was undone. */
	RELEASE_KEPT_MS = 24 * HOUR_MS,
	/* Growth that such a peer brings back cools by itself. */
	SHRINKING_KEPT_MS = MINUTE_MS,
};

#define TIME_MAX_MS (1LL << 53)

static const char *const book_names[] = { QUARANTINES, GROWTH };

struct ledger {
	struct agent *agent;
	json_t *books;
	json_t *live; /* the summary of what the tables have */
	struct event *review;
};

#define FOR_EACH_ENTRY(books, book, service, tenant, entry) \
	FOR_EACH(book, book_names, ARRAY_SIZE(book_names)) \
		for (void *page_ = json_object_iter(json_object_get(books, *(book))); \
		     page_ && ((service) = json_object_iter_key(page_)); \
		     page_ = json_object_iter_next(json_object_get(books, *(book)), page_)) \
			json_object_foreach(json_object_iter_value(page_), tenant, entry)

json_t *ledger_page(const struct ledger *ledger, const char *book, const char *service)
{
	return json_object_get(json_object_get(ledger->books, book), service);
}

bool entry_is_in_force(const json_t *entry)
{
	return *text_at(entry, "query") && (!integer_at(entry, "until_ms") ||
					    (__u64)integer_at(entry, "until_ms") > wall_clock_ms());
}

static json_t *child_of(json_t *object, const char *key)
{
	if (!json_object_get(object, key))
		json_object_set_new(object, key, json_object());
	return json_object_get(object, key);
}

static void put(json_t *books, const char *book, const char *service, const char *tenant,
		json_t *entry)
{
	json_object_set_new(child_of(child_of(books, book), service), tenant, entry);
}

void ledger_write(struct ledger *ledger, const char *book, const char *service, const char *tenant,
		  json_t *entry)
{
	json_int_t before_ms = integer_at(
		json_object_get(ledger_page(ledger, book, service), tenant), "changed_ms");

	json_object_set_new(entry, "changed_ms",
			    json_integer(MAX((json_int_t)wall_clock_ms(), before_ms + 1)));
	put(ledger->books, book, service, tenant, entry);
}

static bool is_worth_keeping(const char *book, const json_t *entry)
{
	__u64 last_ms =
		MAX((__u64)integer_at(entry, "changed_ms"), (__u64)integer_at(entry, "until_ms"));
	__u64 kept_ms = strcmp(book, GROWTH) ? RELEASE_KEPT_MS : SHRINKING_KEPT_MS;

	return last_ms < TIME_MAX_MS &&
	       (entry_is_in_force(entry) || last_ms + kept_ms > wall_clock_ms());
}

/* Peers can write in the same millisecond, and must still keep the same entry. */
static bool supersedes(const json_t *entry, const json_t *known)
{
	int order = COMPARE(integer_at(entry, "changed_ms"), integer_at(known, "changed_ms"));

	if (!order && known && !json_equal(entry, known)) {
		char *theirs = must_have(json_dumps(entry, JSON_SORT_KEYS | JSON_ENCODE_ANY));
		char *ours = must_have(json_dumps(known, JSON_SORT_KEYS | JSON_ENCODE_ANY));

		order = strcmp(theirs, ours);
		free(theirs);
		free(ours);
	}
	return order > 0;
}

static bool merge(struct ledger *ledger, const json_t *books)
{
	const char *service, *tenant;
	bool changed = false;
	json_t *entry;

	FOR_EACH_ENTRY(books, book, service, tenant, entry) {
		if (is_worth_keeping(*book, entry) &&
		    supersedes(entry,
			       json_object_get(ledger_page(ledger, *book, service), tenant))) {
			put(ledger->books, *book, service, tenant, json_incref(entry));
			changed = true;
		}
	}
	return changed;
}

static json_t *summarise(const struct ledger *ledger)
{
	json_t *summary = json_object(), *entry;
	const char *service, *tenant;

	FOR_EACH_ENTRY(ledger->books, book, service, tenant, entry)
		if (entry_is_in_force(entry))
			put(summary, *book, service, tenant,
			    json_pack("[b, I, O?]", flag_at(entry, "drop"),
				      integer_at(entry, "until_ms"),
				      json_object_get(entry, "extras")));
	return summary;
}

static void forget_old(struct ledger *ledger)
{
	json_t *all = ledger->books;

	ledger->books = json_object();
	merge(ledger, all);
	json_decref(all);
}

static void schedule_review(struct ledger *ledger)
{
	__u64 now_ms = wall_clock_ms(), wait_ms = REVIEW_MS;
	const char *service, *tenant;
	json_t *entry;

	FOR_EACH_ENTRY(ledger->books, book, service, tenant, entry)
		if ((__u64)integer_at(entry, "until_ms") > now_ms)
			wait_ms = MIN(wait_ms, integer_at(entry, "until_ms") - now_ms);
	timer_set(ledger->review, wait_ms);
}

static int save(struct ledger *ledger, struct error *error)
{
	json_t *content = json_copy(ledger->books);
	int err = state_file_write(ledger->agent->state_dir, LEDGER_FILE, LEDGER_FILE_VERSION,
				   content, error);
	json_decref(content);
	if (err)
		error_prefix(error, "it is in force, but would not outlast the agent: ");
	return err ? -EIO : 0;
}

static int apply(struct ledger *ledger, struct error *error)
{
	json_t *summary;

	forget_old(ledger);
	schedule_review(ledger);
	summary = summarise(ledger);
	if (json_equal(summary, ledger->live)) {
		json_decref(summary);
		return 0;
	}
	if (!reconcile_rebuild(ledger->agent, NULL, 0)) {
		json_decref(summary);
		return fail(
			error, -EAGAIN,
			"the tables could not be rebuilt, and the agent will keep trying; its log says why");
	}
	json_decref(ledger->live);
	ledger->live = summary;
	return save(ledger, error);
}

int ledger_commit(struct ledger *ledger, struct error *error)
{
	peers_share_overrides(ledger->agent->peers);
	return apply(ledger, error);
}

static void on_review(evutil_socket_t fd, short what, void *context)
{
	struct error error;

	if (apply(context, &error) == -EIO)
		log_line("%s", error.text);
}

json_t *ledger_export(void *context)
{
	return json_incref(((struct agent *)context)->ledger->books);
}

void ledger_merge(void *context, const json_t *books)
{
	struct ledger *ledger = ((struct agent *)context)->ledger;

	if (merge(ledger, books))
		event_active(ledger->review, 0, 0);
}

void ledger_load(struct ledger *ledger)
{
	struct error error;
	json_t *content;
	int err = state_file_read(ledger->agent->state_dir, LEDGER_FILE, LEDGER_FILE_VERSION,
				  &content, &error);

	if (err && err != -ENOENT)
		log_line("%s; going on without its quarantines and hot shards", error.text);
	merge(ledger, content);
	json_decref(content);
	schedule_review(ledger);
	ledger->live = summarise(ledger);
}

struct ledger *ledger_new(struct agent *agent)
{
	struct ledger *ledger =
		duplicate(&(struct ledger){ agent, json_object() }, 1, sizeof(*ledger));

	ledger->review = must_have(event_new(agent->base, -1, 0, on_review, ledger));
	return ledger;
}

void ledger_free(struct ledger *ledger)
{
	event_free(ledger->review);
	json_decref(ledger->books);
	json_decref(ledger->live);
	free(ledger);
}
