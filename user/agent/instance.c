// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
#include "agent/instance.h"

#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <unistd.h>

#include "agent/service_routes.h"
#include "base/state_file.h"
#include "datapath/attach.h"
#include "datapath/detours.h"

#define SOCKET_FILE "control.sock"
#define INTERFACE_FILE "interface.json"

enum {
	INTERFACE_FILE_VERSION = 1
};

int claim_state_dir(const char *state_dir, struct error *error)
{
	int err = state_dir_create(state_dir, error), fd;

	if (err)
		return err;
	fd = open(state_dir, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (fd < 0)
		return fail_errno(error, -errno, "cannot open %s", state_dir);
	if (!flock(fd, LOCK_EX | LOCK_NB))
		return fd;
	close(fd);
	return fail(error, -EBUSY,
		    "another agent is using %s; stop it, or give another --state-dir", state_dir);
}

/* An abstract socket's name belongs to the network namespace, as the interface does. */
int claim_interface(const char *interface, unsigned int *ifindex, struct error *error)
{
	struct sockaddr_un name = { .sun_family = AF_UNIX };
	int fd;

	*ifindex = if_nametoindex(interface);
	if (!*ifindex)
		return fail(error, -ENODEV,
			    "there is no interface \"%s\" here; `ip link` lists them", interface);
	snprintf(name.sun_path + 1, sizeof(name.sun_path) - 1, "riffle/%u", *ifindex);
	fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
	if (fd < 0)
		return fail_errno(error, -errno, "cannot open a socket");
	if (!bind(fd, (struct sockaddr *)&name, sizeof(name)))
		return fd;
	close(fd);
	return fail(error, -EBUSY, "another agent is managing %s; stop it first", interface);
}

struct sockaddr_un control_address(int state_dir_fd)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };

	snprintf(address.sun_path, sizeof(address.sun_path), "/proc/self/fd/%d/" SOCKET_FILE,
		 state_dir_fd);
	return address;
}

int remember_interface(const char *state_dir, const char *interface, struct error *error)
{
	json_t *content = json_pack("{s:s}", "interface", interface);
	int err =
		state_file_write(state_dir, INTERFACE_FILE, INTERFACE_FILE_VERSION, content, error);

	json_decref(content);
	return err;
}

int recall_interface(const char *state_dir, char interface[IFNAMSIZ], struct error *error)
{
	json_t *content;
	int err =
		state_file_read(state_dir, INTERFACE_FILE, INTERFACE_FILE_VERSION, &content, error);

	snprintf(interface, IFNAMSIZ, "%s",
		 json_string_value(json_object_get(content, "interface")) ?: "");
	json_decref(content);
	return err;
}

int instance_detach(const char *state_dir, unsigned int ifindex, struct error *error)
{
	int err = service_routes_withdraw(ifindex, error);

	err = err ?: detach_programs(ifindex, 0, error);
	err = err ?: detours_detach(ifindex, error);
	err = err ?: state_file_remove(state_dir, INTERFACE_FILE, error);
	return err ?: state_file_remove(state_dir, SOCKET_FILE, error);
}
