/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/*
 * The file that lists what `backend attach` has changed on this host, and so what detach undoes.
 * It is written before each change is made: after a crash it may list too much, but never too
 * little.
 */
#pragma once

#include "backend/change.h"

struct record {
	const char *directory;
	int lock_fd;
	char boot_id[40];
	__u64 namespace_cookie;
	struct changes changes;
};

/*
 * Waits for any other attach or detach, then reads the file. It is empty if there is none, or it is
 * from before a reboot. Close the record even if this fails.
 */
int record_open(struct record *record, const char *directory, const struct host *host,
		struct error *error);

/* Reads the file without waiting or creating anything. Such a record must not be saved. */
int record_peek(struct record *record, const char *directory, const struct host *host,
		struct error *error);

/* With no changes left, it removes the file. */
int record_save(const struct record *record, struct error *error);
void record_close(struct record *record);
