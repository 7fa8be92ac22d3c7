// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
#include "datapath/clsact.h"

#include <linux/pkt_sched.h>
#include <string.h>

struct search {
	unsigned int ifindex;
	bool found, clsact;
};

static void begin(struct netlink_request *request, int type, int flags, unsigned int ifindex,
		  __u32 parent)
{
	struct tcmsg *header = netlink_begin(request, type, flags, sizeof(*header));

	header->tcm_ifindex = (int)ifindex;
	header->tcm_parent = parent;
}

static int on_qdisc(const struct nlmsghdr *message, void *context)
{
	const struct tcmsg *qdisc = mnl_nlmsg_get_payload(message);
	const struct nlattr *kind = netlink_attribute(message, sizeof(*qdisc), TCA_KIND);
	struct search *search = context;

	if (qdisc->tcm_ifindex == (int)search->ifindex && qdisc->tcm_parent == TC_H_CLSACT) {
		search->found = true;
		search->clsact = kind && !strcmp(mnl_attr_get_str(kind), "clsact");
	}
	return MNL_CB_OK;
}

static int find_qdisc(struct mnl_socket *netlink, struct search *search)
{
	struct netlink_request request;

	begin(&request, RTM_GETQDISC, NLM_F_DUMP, 0, 0);
	return netlink_send(netlink, &request, on_qdisc, search);
}

static int on_filter(const struct nlmsghdr *message, void *found)
{
	(void)message;
	*(bool *)found = true;
	return MNL_CB_OK;
}

static int find_filters(struct mnl_socket *netlink, unsigned int ifindex, __u32 hook, bool *found)
{
	struct netlink_request request;

	begin(&request, RTM_GETTFILTER, NLM_F_DUMP, ifindex, TC_H_MAKE(TC_H_CLSACT, hook));
	return netlink_send(netlink, &request, on_filter, found);
}

static int request_change(struct mnl_socket *netlink, unsigned int ifindex, int type, int flags)
{
	struct netlink_request request;

	begin(&request, type, flags, ifindex, TC_H_CLSACT);
	mnl_attr_put_strz(&request.header, TCA_KIND, "clsact");
	return netlink_send(netlink, &request, NULL, NULL);
}

int clsact_find(struct mnl_socket *netlink, unsigned int ifindex, const char *interface,
		bool *found, struct error *error)
{
	struct search search = { .ifindex = ifindex };
	int err = find_qdisc(netlink, &search);

	if (err)
		return fail_errno(error, err, "cannot list the qdiscs of %s", interface);
	/* It would take the egress filter without complaint, and run it on ingress. */
	if (search.found && !search.clsact)
		return fail(
			error, -EEXIST,
			"%s has an ingress qdisc, which has no egress hook; replace it with clsact, which takes the same filters",
			interface);
	*found = search.found;
	return 0;
}

int clsact_add(struct mnl_socket *netlink, unsigned int ifindex, const char *interface,
	       struct error *error)
{
	int err = request_change(netlink, ifindex, RTM_NEWQDISC, NLM_F_CREATE | NLM_F_EXCL);

	return err ? fail_errno(error, err, "cannot add a clsact qdisc to %s", interface) : 0;
}

int clsact_remove(struct mnl_socket *netlink, unsigned int ifindex, const char *interface,
		  struct error *error)
{
	struct search search = { .ifindex = ifindex };
	bool in_use = false;
	int err = find_qdisc(netlink, &search);

	err = err ?: find_filters(netlink, ifindex, TC_H_MIN_INGRESS, &in_use);
	err = err ?: find_filters(netlink, ifindex, TC_H_MIN_EGRESS, &in_use);
	if (!err && search.clsact && !in_use)
		err = request_change(netlink, ifindex, RTM_DELQDISC, 0);
	return err ? fail_errno(error, err, "cannot remove the qdisc of %s", interface) : 0;
}
