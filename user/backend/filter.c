// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
/* The tunnel's two tc filters. Every attach replaces them, since they hold what it was told. */
#include "backend/change.h"
#include "datapath/decapsulator.h"

static const char *hook_name(const struct change *change)
{
	return change->kind->variant == FILTER_INGRESS ? "ingress" : "egress";
}

static int fail_to(const char *verb, const struct change *change, int err, struct error *error)
{
	return fail_errno(error, err, "cannot %s the %s filter of %s", verb, hook_name(change),
			  change->subject);
}

static int inspect(const struct host *host, struct change *change, struct error *error)
{
	int fd = filter_open(change->ifindex, change->kind->variant, FILTER_TUNNEL);

	(void)host;
	change->needed = true;
	if (fd < 0)
		return fd == -ENOENT ? 0 : fail_to("read", change, fd, error);
	change->replaced_fd = fd;
	if (!change->recorded)
		return fail(
			error, -EEXIST,
			"%s was attached with another --state-dir; use that one, or delete the riffle filters that `tc filter show dev %s %s` lists",
			change->subject, change->subject, hook_name(change));
	return 0;
}

static int make(const struct host *host, const struct change *change, struct error *error)
{
	enum filter_hook hook = change->kind->variant;
	int err = filter_put(change->ifindex, hook, FILTER_TUNNEL,
			     decapsulator_program(host->programs, hook));

	return err ? fail_to("add", change, err, error) : 0;
}

static int undo(const struct host *host, const struct change *change, struct error *error)
{
	enum filter_hook hook = change->kind->variant;
	int err = change->replaced_fd >= 0
			  ? filter_put(change->ifindex, hook, FILTER_TUNNEL, change->replaced_fd)
			  : filter_remove(change->ifindex, hook, FILTER_TUNNEL);

	(void)host;
	return err ? fail_to("undo", change, err, error) : 0;
}

const struct change_kind ingress_filter_kind = { "ingress_filter", FILTER_INGRESS, inspect, make,
						 undo };
const struct change_kind egress_filter_kind = { "egress_filter", FILTER_EGRESS, inspect, make,
						undo };
