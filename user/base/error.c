// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/text.h"

static void compose(struct error *error, const char *separator, const char *tail,
		    const char *format, va_list arguments)
{
	struct error composed;
	size_t used;

	vsnprintf(composed.text, sizeof(composed.text), format, arguments);
	used = strlen(composed.text);
	snprintf(composed.text + used, sizeof(composed.text) - used, "%s%s", separator, tail);
	text_make_printable(composed.text);
	*error = composed;
}

void error_set(struct error *error, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	compose(error, "", "", format, arguments);
	va_end(arguments);
}

int fail_errno(struct error *error, int code, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	compose(error, ": ", strerror(-code), format, arguments);
	va_end(arguments);
	return code;
}

void error_prefix(struct error *error, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	compose(error, "", error->text, format, arguments);
	va_end(arguments);
}
