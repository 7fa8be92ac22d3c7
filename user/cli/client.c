// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
#include "cli/client.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "agent/instance.h"
#include "base/memory.h"

static int connect_to_agent(const char *state_dir, int fd)
{
	int directory = open(state_dir, O_PATH | O_CLOEXEC), err;
	struct sockaddr_un address = control_address(directory);

	if (directory < 0)
		return -errno;
	err = connect(fd, (struct sockaddr *)&address, sizeof(address)) ? -errno : 0;
	close(directory);
	return err;
}

static int send_part(const char *bytes, size_t size, void *fd)
{
	return send(*(int *)fd, bytes, size, MSG_NOSIGNAL) == (ssize_t)size ? 0 : -1;
}

static size_t receive_part(void *bytes, size_t size, void *fd)
{
	return read(*(int *)fd, bytes, size);
}

static int exchange(int fd, const json_t *request, json_t **result, struct error *error)
{
	json_t *reply = NULL;
	const char *refusal;
	int err = 0;

	if (!json_dump_callback(request, send_part, &fd, JSON_COMPACT) && !send_part("\n", 1, &fd))
		reply = json_load_callback(receive_part, &fd, 0, NULL);
	if (!reply)
		return fail(error, -ECONNRESET, "the agent hung up without an answer");
	refusal = json_string_value(json_object_get(reply, "error"));
	if (refusal)
		err = fail(error, -EREMOTE, "%s", refusal);
	else if (result)
		*result = json_incref(json_object_get(reply, "result"));
	json_decref(reply);
	return err;
}

int ask_agent(const struct invocation *invocation, json_t *request, json_t **result,
	      struct error *error)
{
	const char *state_dir = option_state_dir(invocation);
	int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
	int err = fd < 0 ? -errno : connect_to_agent(state_dir, fd);

	if (!request)
		err = fail(error, MISUSE, "an argument is not UTF-8");
	else if (err == -ENOENT || err == -ECONNREFUSED)
		err = fail(
			error, -ECONNREFUSED,
			"no agent is running with the state directory %s; `riffle run` starts one",
			state_dir);
	else if (err)
		fail_errno(error, err, "cannot reach the agent in %s", state_dir);
	else
		err = exchange(fd, request, result, error);
	if (fd >= 0)
		close(fd);
	json_decref(request);
	return err;
}
