/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/*
 * Takes the host from the changes on record to the wanted ones: inspect all, record the new, make
 * them, and only then undo those no longer wanted, so that what both lists serve sees no gap.
 * What the host had by itself is never recorded, and so never undone.
 */
#pragma once

#include "backend/record.h"

/* If a wanted change cannot be made, the host and the record end as they began. */
int reconcile_host(const struct host *host, struct record *record, struct changes *wanted,
		   struct error *error);
