/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
#include "datapath/stray_programs.h"

#include <bpf/bpf.h>
#include <dirent.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static bool is_program(DIR *descriptors, const char *number)
{
	char target[32] = "";

	return readlinkat(dirfd(descriptors), number, target, sizeof(target) - 1) > 0 &&
	       !strcmp(target, "anon_inode:bpf-prog");
}

/* Those in the dispatcher are extensions. */
static bool is_xdp(int fd)
{
	struct bpf_prog_info info = { 0 };

	return !bpf_obj_get_info_by_fd(fd, &info, &(__u32){ sizeof(info) }) &&
	       (info.type == BPF_PROG_TYPE_XDP || info.type == BPF_PROG_TYPE_EXT);
}

void close_stray_programs(void)
{
	DIR *descriptors = opendir("/proc/self/fd");

	if (!descriptors)
		return;
	for (const struct dirent *entry; (entry = readdir(descriptors));) {
		int fd = (int)strtol(entry->d_name, NULL, 10);

		if (is_program(descriptors, entry->d_name) && is_xdp(fd))
			close(fd);
	}
	closedir(descriptors);
}
