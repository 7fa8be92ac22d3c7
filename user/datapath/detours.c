/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
#include "datapath/detours.h"

#include <bpf/libbpf.h>
#include <net/if.h>
#include <unistd.h>

#include "base/memory.h"
#include "datapath/clsact.h"
#include "datapath/filters.h"
#include "datapath/library_log.h"
#include "probe.skel.h"

struct detours {
	struct probe_bpf *programs;
	unsigned int ifindex;
};

/* 0, or a negative errno, which is -ENOENT if there is none. */
static int find(unsigned int ifindex, enum filter_hook hook, enum filter_handle handle)
{
	int fd = filter_open(ifindex, hook, handle);

	return fd < 0 ? fd : close(fd);
}

static enum filter_handle egress_handle(unsigned int ifindex)
{
	return find(ifindex, FILTER_EGRESS, FILTER_PROBES_ON_OWN_QDISC)
		       ? FILTER_PROBES
		       : FILTER_PROBES_ON_OWN_QDISC;
}

static int put_filters(const struct detours *detours, enum filter_handle egress,
		       struct error *error)
{
	const struct probe_bpf *programs = detours->programs;
	int err = filter_put(detours->ifindex, FILTER_EGRESS, egress,
			     bpf_program__fd(programs->progs.riffle_probe));

	err = err
		      ?: filter_put(detours->ifindex, FILTER_INGRESS, FILTER_PROBES,
				    bpf_program__fd(programs->progs.riffle_reply));
	return err ? fail_errno(error, err, "cannot add a tc filter") : 0;
}

int detours_attach(const struct detours *detours, struct error *error)
{
	unsigned int ifindex = detours->ifindex;
	char name[IFNAMSIZ] = "the interface";
	struct mnl_socket *netlink;
	bool found = false;
	int err = netlink_open(0, &netlink, error);

	if_indextoname(ifindex, name);
	err = err ?: clsact_find(netlink, ifindex, name, &found, error);
	if (!err && !found)
		err = clsact_add(netlink, ifindex, name, error);
	netlink_close(netlink);
	return err
		       ?: put_filters(detours,
				      found ? egress_handle(ifindex) : FILTER_PROBES_ON_OWN_QDISC,
				      error);
}

bool detours_are_detached(const struct detours *detours)
{
	return find(detours->ifindex, FILTER_INGRESS, FILTER_PROBES) == -ENOENT ||
	       (find(detours->ifindex, FILTER_EGRESS, FILTER_PROBES_ON_OWN_QDISC) == -ENOENT &&
		find(detours->ifindex, FILTER_EGRESS, FILTER_PROBES) == -ENOENT);
}

int detours_detach(unsigned int ifindex, struct error *error)
{
	enum filter_handle egress = egress_handle(ifindex);
	struct mnl_socket *netlink;
	int err = filter_remove(ifindex, FILTER_INGRESS, FILTER_PROBES)
			  ?: filter_remove(ifindex, FILTER_EGRESS, egress);

	if (err)
		return fail_errno(error, err, "cannot remove the probes' tc filters");
	if (egress != FILTER_PROBES_ON_OWN_QDISC)
		return 0;
	err = netlink_open(0, &netlink, error)
		      ?: clsact_remove(netlink, ifindex, "the interface", error);
	netlink_close(netlink);
	return err;
}

int detours_open(unsigned int ifindex, struct detours **detours, struct error *error)
{
	struct detours opened = { .ifindex = ifindex };
	int err;

	library_log_capture();
	opened.programs = probe_bpf__open_and_load();
	if (!opened.programs)
		return library_fail(error, -errno, "cannot load the tc programs");
	err = detours_attach(&opened, error);
	if (err) {
		detours_detach(ifindex, &(struct error){ "" });
		probe_bpf__destroy(opened.programs);
		return err;
	}
	*detours = duplicate(&opened, 1, sizeof(opened));
	return 0;
}

void detours_close(struct detours *detours)
{
	if (detours)
		probe_bpf__destroy(detours->programs);
	free(detours);
}

int detours_add(const struct detours *detours, const struct probe_key *key,
		const struct probe_detour *detour)
{
	return bpf_map__update_elem(detours->programs->maps.probe_detours, key, sizeof(*key),
				    detour, sizeof(*detour), BPF_ANY);
}

int detours_take(const struct detours *detours, const struct probe_key *key,
		 struct probe_detour *detour)
{
	return bpf_map__lookup_and_delete_elem(detours->programs->maps.probe_detours, key,
					       sizeof(*key), detour, sizeof(*detour), 0);
}
