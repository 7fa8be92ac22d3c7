/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* The one error convention: return a negative errno and fill in a message, printed at the top. */
#pragma once

#include <errno.h>

struct error {
	char text[1024];
};

void error_set(struct error *error, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Like error_set, then appends the description of the negative errno `code`, and returns it. */
int fail_errno(struct error *error, int code, const char *format, ...)
	__attribute__((format(printf, 3, 4)));

/* Puts context in front of the message that is already there. */
void error_prefix(struct error *error, const char *format, ...)
	__attribute__((format(printf, 2, 3)));

/* Sets the message and yields `code`. A macro, so that analysers see that it is not 0. */
#define fail(error, code, ...) (error_set(error, __VA_ARGS__), (code))
