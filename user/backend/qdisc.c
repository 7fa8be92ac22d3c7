/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* The qdisc that the tunnel's filters hang from. */
#include "backend/change.h"
#include "datapath/clsact.h"

static int inspect(const struct host *host, struct change *change, struct error *error)
{
	bool found = false;
	int err = clsact_find(host->netlink, change->ifindex, change->subject, &found, error);

	change->needed = !found;
	return err;
}

static int make(const struct host *host, const struct change *change, struct error *error)
{
	return clsact_add(host->netlink, change->ifindex, change->subject, error);
}

static int undo(const struct host *host, const struct change *change, struct error *error)
{
	return clsact_remove(host->netlink, change->ifindex, change->subject, error);
}

const struct change_kind qdisc_kind = { "qdisc", 0, inspect, make, undo };
