/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* Loads a backend's two tc programs, and puts them on interfaces as filters. */
#pragma once

#include "base/address.h"
#include "base/error.h"

enum filter_hook {
	FILTER_INGRESS, /* takes the outer header off */
	FILTER_EGRESS,	/* lowers the MSS */
};

/* What the programs accept. */
struct tunnel_ends {
	struct prefix *balancers;
	size_t balancer_count;
	union address *addresses;
	size_t address_count;
};

struct decapsulate_bpf;

int decapsulator_load(const struct tunnel_ends *ends, unsigned int inner_mtu,
		      struct decapsulate_bpf **programs, struct error *error);
void decapsulator_close(struct decapsulate_bpf *programs);
int decapsulator_program(const struct decapsulate_bpf *programs, enum filter_hook hook);

/*
 * These act on Riffle's own filter at a hook of a clsact qdisc, and return a negative errno.
 * filter_open yields a descriptor of its program, or -ENOENT. filter_put replaces it in one step.
 */
int filter_open(unsigned int ifindex, enum filter_hook hook);
int filter_put(unsigned int ifindex, enum filter_hook hook, int program_fd);
int filter_remove(unsigned int ifindex, enum filter_hook hook);
