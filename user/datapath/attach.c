// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
#include "datapath/attach.h"

#include <bpf/bpf.h>
#include <linux/if_link.h>
#include <string.h>
#include <unistd.h>
#include <xdp/libxdp.h>

#include "balancer.skel.h"
#include "base/log.h"
#include "base/memory.h"
#include "datapath/library_log.h"
#include "datapath/stray_programs.h"

#define PROGRAM_NAME "riffle"

static int open_programs(unsigned int ifindex, struct xdp_multiprog **programs, struct error *error)
{
	int err;

	library_log_capture();
	*programs = xdp_multiprog__get_from_ifindex((int)ifindex);
	err = (int)libxdp_get_error(*programs);
	if (err)
		*programs = NULL;
	if (err && err != -ENOENT)
		return library_fail(error, err, "cannot list the interface's XDP programs");
	return 0;
}

static void close_programs(struct xdp_multiprog *programs)
{
	xdp_multiprog__close(programs);
	close_stray_programs();
}

/* Walks Riffle's programs, whether one is attached alone or they are in the dispatcher. */
static struct xdp_program *next_of_ours(const struct xdp_multiprog *programs,
					struct xdp_program *program)
{
	do {
		if (xdp_multiprog__is_legacy(programs))
			program = program ? NULL : xdp_multiprog__main_prog(programs);
		else
			program = xdp_multiprog__next_prog(program, programs);
	} while (program && strcmp(xdp_program__name(program), PROGRAM_NAME) != 0);
	return program;
}

int attachment_find(unsigned int ifindex, struct attachment *attachment, struct error *error)
{
	struct xdp_multiprog *programs;
	int err = open_programs(ifindex, &programs, error);

	*attachment = (struct attachment){ 0 };
	if (programs && xdp_multiprog__main_prog(programs)) {
		attachment->occupied = true;
		attachment->dispatcher = !xdp_multiprog__is_legacy(programs);
		attachment->generic = xdp_multiprog__attach_mode(programs) == XDP_MODE_SKB;
		snprintf(attachment->occupant, sizeof(attachment->occupant), "%s",
			 xdp_program__name(xdp_multiprog__main_prog(programs)));
		for (struct xdp_program *ours = NULL; (ours = next_of_ours(programs, ours));)
			if (xdp_program__id(ours) > attachment->program_id)
				attachment->program_id = xdp_program__id(ours);
	}
	close_programs(programs);
	return err;
}

static int attach_with_libxdp(struct generation *generation, unsigned int ifindex, bool generic,
			      struct error *error)
{
	struct balancer_bpf *object;
	struct xdp_program *program;
	int err = generation_open_program(generation, &object, error);

	if (!err) {
		LIBBPF_OPTS(xdp_program_opts, options, .obj = object->obj,
			    .prog_name = PROGRAM_NAME);

		library_log_capture();
		program = xdp_program__create(&options);
		err = (int)libxdp_get_error(program);
		if (!err) {
			err = xdp_program__attach(program, (int)ifindex,
						  generic ? XDP_MODE_SKB : XDP_MODE_NATIVE, 0);
			generation->program_id = xdp_program__id(program);
			xdp_program__close(program);
		}
		if (err)
			library_fail(error, err,
				     generic ? "cannot attach in generic mode"
					     : "cannot attach in native mode");
	}
	generation_close_program(object);
	close_stray_programs();
	return err;
}

static int attach_first(struct generation *generation, unsigned int ifindex, struct error *error)
{
	struct error native;

	if (!attach_with_libxdp(generation, ifindex, false, &native))
		return 0;
	if (attach_with_libxdp(generation, ifindex, true, error))
		return -EIO;
	log_line("%s; using generic mode, which is several times slower", native.text);
	return 0;
}

/* libxdp cannot replace a program that is attached alone, but the kernel can. */
static int swap_programs(struct balancer_bpf *object, unsigned int ifindex,
			 const struct attachment *old, __u32 *program_id)
{
	LIBBPF_OPTS(bpf_xdp_attach_opts, options,
		    .old_prog_fd = bpf_prog_get_fd_by_id(old->program_id));
	__u32 mode = old->generic ? XDP_FLAGS_SKB_MODE : XDP_FLAGS_DRV_MODE;
	struct bpf_prog_info info = { 0 };
	int err, fd;

	if (options.old_prog_fd < 0)
		return options.old_prog_fd;
	err = bpf_object__load(object->obj);
	fd = bpf_program__fd(object->progs.riffle);
	err = err ?: bpf_obj_get_info_by_fd(fd, &info, &(__u32){ sizeof(info) });
	err = err ?: bpf_xdp_attach((int)ifindex, fd, mode | XDP_FLAGS_REPLACE, &options);
	*program_id = info.id;
	close(options.old_prog_fd);
	return err;
}

static int replace_alone(struct generation *generation, unsigned int ifindex,
			 const struct attachment *old, struct error *error)
{
	struct balancer_bpf *object;
	int err = generation_open_program(generation, &object, error);

	if (!err && (err = swap_programs(object, ifindex, old, &generation->program_id)))
		library_fail(error, err, "cannot replace the XDP program");
	generation_close_program(object);
	return err;
}

/* For a moment both programs are in the chain, and whichever is first takes each packet. */
static int replace_in_dispatcher(struct generation *generation, unsigned int ifindex,
				 const struct attachment *old, struct error *error)
{
	int err = attach_with_libxdp(generation, ifindex, old->generic, error);

	if (!err && (err = detach_programs(ifindex, generation->program_id, error)))
		detach_programs(ifindex, old->program_id, &(struct error){ "" });
	return err;
}

int attach_generation(struct generation *generation, unsigned int ifindex, struct error *error)
{
	struct attachment old;
	int err = attachment_find(ifindex, &old, error);

	if (err)
		return err;
	if (!old.occupied)
		return attach_first(generation, ifindex, error);
	if (old.dispatcher)
		return replace_in_dispatcher(generation, ifindex, &old, error);
	if (old.program_id)
		return replace_alone(generation, ifindex, &old, error);
	return fail(
		error, -EBUSY,
		"the XDP program \"%s\" has the interface to itself; remove it, or load it through libxdp",
		old.occupant);
}

int detach_programs(unsigned int ifindex, __u32 spared_id, struct error *error)
{
	struct xdp_program *doomed[32];
	struct xdp_multiprog *programs;
	int err = open_programs(ifindex, &programs, error);
	size_t count = 0;

	if (!programs)
		return err;
	for (struct xdp_program *ours = NULL; (ours = next_of_ours(programs, ours));)
		if (xdp_program__id(ours) != spared_id && count < ARRAY_SIZE(doomed))
			doomed[count++] = ours;
	if (count)
		err = xdp_program__detach_multi(doomed, count, (int)ifindex,
						xdp_multiprog__attach_mode(programs), 0);
	close_programs(programs);
	return err ? library_fail(error, err, "cannot detach the XDP program") : 0;
}
