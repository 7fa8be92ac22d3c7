// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
#include "base/log.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/text.h"

void log_line(const char *format, ...)
{
	char line[2048];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(line, sizeof(line), format, arguments);
	va_end(arguments);
	text_make_printable(line);
	fprintf(stderr, "%s\n", line);
}
