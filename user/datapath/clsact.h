/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* The clsact qdisc that filters hang from. An interface has one, which others may share. */
#pragma once

#include "base/netlink.h"

/* `interface` is for messages. An ingress qdisc in its place is an error. */
int clsact_find(struct mnl_socket *netlink, unsigned int ifindex, const char *interface,
		bool *found, struct error *error);
int clsact_add(struct mnl_socket *netlink, unsigned int ifindex, const char *interface,
	       struct error *error);

/* It stays if it has any filter, which would go with it. */
int clsact_remove(struct mnl_socket *netlink, unsigned int ifindex, const char *interface,
		  struct error *error);
