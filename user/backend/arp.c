// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
/*
 * Keeps IPv4 service addresses out of ARP, where they would draw traffic past the balancer.
 * Linux takes the higher of an interface's setting and that of "all", so one write covers the host.
 */
#include <stdio.h>

#include "backend/change.h"
#include "base/memory.h"

enum {
	ANSWER_FOR_OWN_INTERFACE_ONLY = 1,
	ASK_FROM_BEST_ADDRESS = 2,
};

static FILE *open_setting(const struct change *change, const char *mode)
{
	char path[64];

	snprintf(path, sizeof(path), "/proc/sys/net/ipv4/conf/all/%s", change->kind->name);
	return fopen(path, mode);
}

static int write_setting(const struct change *change, int value, struct error *error)
{
	FILE *file = open_setting(change, "we");

	if (file)
		fprintf(file, "%d\n", value);
	if (!file || fclose(file))
		return fail_errno(error, -errno, "cannot set net.ipv4.conf.all.%s to %d",
				  change->kind->name, value);
	return 0;
}

static int inspect(const struct host *host, struct change *change, struct error *error)
{
	FILE *file = open_setting(change, "re");
	char text[16];
	int err = 0;

	(void)host;
	if (file && fgets(text, sizeof(text), file))
		change->value_before = (int)strtol(text, NULL, 10);
	else
		err = fail_errno(error, -errno, "cannot read net.ipv4.conf.all.%s",
				 change->kind->name);
	if (file)
		fclose(file);
	change->needed = change->value_before < change->kind->variant;
	return err;
}

static int make(const struct host *host, const struct change *change, struct error *error)
{
	(void)host;
	return write_setting(change, change->kind->variant, error);
}

static int undo(const struct host *host, const struct change *change, struct error *error)
{
	(void)host;
	return write_setting(change, change->value_before, error);
}

const struct change_kind arp_ignore_kind = { "arp_ignore", ANSWER_FOR_OWN_INTERFACE_ONLY, inspect,
					     make, undo };
const struct change_kind arp_announce_kind = { "arp_announce", ASK_FROM_BEST_ADDRESS, inspect, make,
					       undo };
