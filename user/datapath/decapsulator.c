// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
#include "datapath/decapsulator.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <string.h>

#include "base/memory.h"
#include "decapsulate.skel.h"
#include "riffle/decapsulate.h"

enum {
	FILTER_HANDLE = 0x7269, /* "ri" */
	LAST_PRIORITY = 16,
};

static int add_member(const struct bpf_map *set, const void *key, size_t key_size)
{
	const bool member = true;

	return bpf_map__update_elem(set, key, key_size, &member, sizeof(member), BPF_ANY);
}

static int fill_sets(const struct decapsulate_bpf *programs, const struct tunnel_ends *ends)
{
	int err = 0;

	FOR_EACH(prefix, ends->balancers, ends->balancer_count) {
		struct balancer_prefix key = { .bits = prefix->bits };

		memcpy(key.address, &prefix->address, sizeof(key.address));
		err = err ?: add_member(programs->maps.balancers, &key, sizeof(key));
	}
	FOR_EACH(address, ends->addresses, ends->address_count)
		err = err ?: add_member(programs->maps.addresses, address, sizeof(*address));
	return err;
}

int decapsulator_load(const struct tunnel_ends *ends, unsigned int inner_mtu,
		      struct decapsulate_bpf **programs, struct error *error)
{
	struct decapsulate_bpf *loaded = decapsulate_bpf__open();
	int err;

	*programs = loaded;
	if (!loaded)
		return fail_errno(error, -errno, "cannot open the decapsulator");
	loaded->rodata->inner_mtu = inner_mtu;
	bpf_map__set_max_entries(loaded->maps.balancers, ends->balancer_count);
	bpf_map__set_max_entries(loaded->maps.addresses, ends->address_count);
	err = decapsulate_bpf__load(loaded) ?: fill_sets(loaded, ends);
	return err ? fail_errno(error, err, "cannot load the decapsulator") : 0;
}

void decapsulator_close(struct decapsulate_bpf *programs)
{
	decapsulate_bpf__destroy(programs);
}

int decapsulator_program(const struct decapsulate_bpf *programs, enum filter_hook hook)
{
	return bpf_program__fd(hook == FILTER_INGRESS ? programs->progs.riffle_decap
						      : programs->progs.riffle_mss);
}

static struct bpf_tc_hook tc_hook(unsigned int ifindex, enum filter_hook hook)
{
	return (struct bpf_tc_hook){
		.sz = sizeof(struct bpf_tc_hook),
		.ifindex = (int)ifindex,
		.attach_point = hook == FILTER_INGRESS ? BPF_TC_INGRESS : BPF_TC_EGRESS,
	};
}

/*
 * A priority holds filters of one kind and protocol, and answers others with EINVAL. So Riffle's
 * filter lives at the first priority that would have it, and is looked for in the same order.
 * Refusals are expected on the way, and libbpf would print each.
 */
static int try_priorities(int (*action)(const struct bpf_tc_hook *, struct bpf_tc_opts *),
			  const struct bpf_tc_hook *hook, struct bpf_tc_opts *filter)
{
	libbpf_print_fn_t print = libbpf_set_print(NULL);
	int err;

	do {
		filter->priority++;
		err = action(hook, filter);
	} while ((err == -EINVAL || err == -ENOENT) && filter->priority < LAST_PRIORITY);
	libbpf_set_print(print);
	return err;
}

static int find_filter(const struct bpf_tc_hook *hook, struct bpf_tc_opts *filter)
{
	int err;

	*filter = (struct bpf_tc_opts){ .sz = sizeof(*filter), .handle = FILTER_HANDLE };
	err = try_priorities(bpf_tc_query, hook, filter);
	return err == -EINVAL || err == -ENODEV ? -ENOENT : err;
}

int filter_open(unsigned int ifindex, enum filter_hook hook)
{
	struct bpf_tc_hook place = tc_hook(ifindex, hook);
	struct bpf_tc_opts filter;

	return find_filter(&place, &filter) ?: bpf_prog_get_fd_by_id(filter.prog_id);
}

int filter_put(unsigned int ifindex, enum filter_hook hook, int program_fd)
{
	LIBBPF_OPTS(bpf_tc_opts, filter, .handle = FILTER_HANDLE, .prog_fd = program_fd);
	struct bpf_tc_hook place = tc_hook(ifindex, hook);
	struct bpf_tc_opts old;
	int err = find_filter(&place, &old);

	if (err)
		return err == -ENOENT ? try_priorities(bpf_tc_attach, &place, &filter) : err;
	filter.priority = old.priority;
	filter.flags = BPF_TC_F_REPLACE;
	return bpf_tc_attach(&place, &filter);
}

int filter_remove(unsigned int ifindex, enum filter_hook hook)
{
	struct bpf_tc_hook place = tc_hook(ifindex, hook);
	struct bpf_tc_opts filter;
	int err = find_filter(&place, &filter);

	if (err)
		return err == -ENOENT ? 0 : err;
	filter.prog_id = 0;
	return bpf_tc_detach(&place, &filter);
}
