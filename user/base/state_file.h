/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* Versioned JSON files in an instance's state directory. */
#pragma once

#include <jansson.h>

#include "base/error.h"

/* Creates the directory if it is missing, for root only. */
int state_dir_create(const char *directory, struct error *error);

/* Adds "version" to `content` and replaces the file in one step, so a crash leaves old or new. */
int state_file_write(const char *directory, const char *name, int version, json_t *content,
		     struct error *error);

/* Returns -ENOENT where there is no such file, and refuses a version newer than `version`. */
int state_file_read(const char *directory, const char *name, int version, json_t **content,
		    struct error *error);

/* A file that is already gone is not an error. */
int state_file_remove(const char *directory, const char *name, struct error *error);
