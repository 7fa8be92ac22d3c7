// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
#include "backend/change.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/memory.h"

static struct change *find(const struct changes *changes, const struct change_kind *kind,
			   const char *subject, unsigned int ifindex)
{
	FOR_EACH(change, changes->items, changes->count)
		if (change->kind == kind && change->ifindex == ifindex &&
		    (ifindex || !strcmp(change->subject, subject)))
			return change;
	return NULL;
}

/* Adding a change twice adds it once. */
struct change *changes_add(struct changes *changes, const struct change_kind *kind,
			   const char *subject, unsigned int ifindex)
{
	struct change *change = find(changes, kind, subject, ifindex);

	if (change)
		return change;
	change = APPEND(changes->items, changes->count);
	*change = (struct change){ .kind = kind, .ifindex = ifindex, .replaced_fd = -1 };
	snprintf(change->subject, sizeof(change->subject), "%s", subject);
	return change;
}

bool changes_contain(const struct changes *changes, const struct change *change)
{
	return find(changes, change->kind, change->subject, change->ifindex);
}

void changes_remove(struct changes *changes, size_t index)
{
	struct change *change = &changes->items[index];

	memmove(change, change + 1, (--changes->count - index) * sizeof(*change));
}

void changes_free(struct changes *changes)
{
	FOR_EACH(change, changes->items, changes->count)
		if (change->replaced_fd >= 0)
			close(change->replaced_fd);
	free(changes->items);
}
