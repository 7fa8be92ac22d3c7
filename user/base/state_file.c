// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
#include "base/state_file.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

int state_dir_create(const char *directory, struct error *error)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/", directory);
	for (char *at = path + 1; *at; at++) {
		if (*at != '/')
			continue;
		*at = '\0';
		if (mkdir(path, at[1] ? 0755 : 0700) && errno != EEXIST)
			return fail_errno(error, -errno, "cannot create %s", path);
		*at = '/';
	}
	return 0;
}

static int write_synced(const char *path, const json_t *content)
{
	int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600), err = 0;

	if (fd < 0)
		return -errno;
	errno = ENOSPC; /* jansson fails on a short write, which sets no errno */
	if (json_dumpfd(content, fd, JSON_INDENT(2)) || fsync(fd))
		err = -errno;
	close(fd);
	return err;
}

int state_file_write(const char *directory, const char *name, int version, json_t *content,
		     struct error *error)
{
	char path[PATH_MAX], draft[PATH_MAX];
	int err = state_dir_create(directory, error);

	if (err)
		return err;
	snprintf(path, sizeof(path), "%s/%s", directory, name);
	snprintf(draft, sizeof(draft), "%s/%s.new", directory, name);
	json_object_set_new(content, "version", json_integer(version));
	err = write_synced(draft, content);
	if (!err && rename(draft, path))
		err = -errno;
	if (!err)
		return 0;
	unlink(draft);
	return fail_errno(error, err, "cannot write %s", path);
}

int state_file_read(const char *directory, const char *name, int version, json_t **content,
		    struct error *error)
{
	char path[PATH_MAX];
	json_error_t why;
	json_int_t found;

	*content = NULL;
	snprintf(path, sizeof(path), "%s/%s", directory, name);
	if (access(path, R_OK))
		return fail_errno(error, -errno, "cannot read %s", path);
	*content = json_load_file(path, 0, &why);
	if (!*content)
		return fail(error, -EINVAL, "%s:%d:%d: the file is damaged: %s", path, why.line,
			    why.column, why.text);
	found = json_integer_value(json_object_get(*content, "version"));
	if (found >= 1 && found <= version)
		return 0;
	json_decref(*content);
	*content = NULL;
	return fail(error, -EINVAL, "%s has format version %lld, and this Riffle reads up to %d",
		    path, found, version);
}

int state_file_remove(const char *directory, const char *name, struct error *error)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/%s", directory, name);
	if (unlink(path) && errno != ENOENT)
		return fail_errno(error, -errno, "cannot remove %s", path);
	return 0;
}
