// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
#include "backend/reconcile.h"

#include "base/log.h"
#include "base/memory.h"

static int inspect_all(const struct host *host, const struct record *record, struct changes *wanted,
		       struct error *error)
{
	int err = 0;

	FOR_EACH(change, wanted->items, wanted->count) {
		change->recorded = changes_contain(&record->changes, change);
		err = err ?: change->kind->inspect(host, change, error);
	}
	return err;
}

static int record_new(struct record *record, const struct changes *wanted, struct error *error)
{
	FOR_EACH(change, wanted->items, wanted->count)
		if (change->needed && !change->recorded)
			changes_add(&record->changes, change->kind, change->subject,
				    change->ifindex)
				->value_before = change->value_before;
	return record_save(record, error);
}

/* Undoes the first `count` wanted changes. Returns whether all of them went. */
static bool roll_back(const struct host *host, const struct changes *wanted, size_t count)
{
	struct error error;

	while (count--) {
		const struct change *change = &wanted->items[count];

		if (change->needed && change->kind->undo(host, change, &error)) {
			log_line("%s; `riffle backend detach` will try again", error.text);
			return false;
		}
	}
	return true;
}

static int make_all(const struct host *host, struct record *record, const struct changes *wanted,
		    struct error *error)
{
	size_t recorded_before = record->changes.count, made = 0;
	int err = record_new(record, wanted, error);
	struct error save_error;

	if (err)
		return err;
	for (; made < wanted->count; made++) {
		const struct change *change = &wanted->items[made];

		err = change->needed ? change->kind->make(host, change, error) : 0;
		if (err)
			break;
	}
	if (err && roll_back(host, wanted, made)) {
		record->changes.count = recorded_before;
		if (record_save(record, &save_error))
			log_line("%s", save_error.text);
	}
	return err;
}

static int undo_unwanted(const struct host *host, struct record *record,
			 const struct changes *wanted, struct error *error)
{
	for (size_t i = record->changes.count; i--;) {
		const struct change *change = &record->changes.items[i];
		int err;

		if (changes_contain(wanted, change))
			continue;
		err = change->kind->undo(host, change, error);
		if (err)
			return err;
		changes_remove(&record->changes, i);
	}
	return record_save(record, error);
}

int reconcile_host(const struct host *host, struct record *record, struct changes *wanted,
		   struct error *error)
{
	int err = inspect_all(host, record, wanted, error);

	err = err ?: make_all(host, record, wanted, error);
	return err ?: undo_unwanted(host, record, wanted, error);
}
