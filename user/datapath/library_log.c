// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
#include "datapath/library_log.h"

#include <bpf/libbpf.h>
#include <string.h>
#include <xdp/libxdp.h>

#include "base/memory.h"

static char reason[256];

static void keep_line(const char *line)
{
	snprintf(reason, sizeof(reason), "%.*s", (int)strcspn(line, "\n"), line);
}

static int on_message(const char *format, va_list arguments)
{
	static const char netlink_lead[] = "Kernel error message: ";
	char *message, *found;

	if (getenv("RIFFLE_DEBUG"))
		return vfprintf(stderr, format, arguments);
	if (vasprintf(&message, format, arguments) < 0)
		return 0;
	if ((found = strstr(message, netlink_lead))) {
		keep_line(found + strlen(netlink_lead));
	} else if ((found = strstr(message, "\nprocessed "))) {
		*found = '\0'; /* the verifier's reason is the line before its statistics */
		keep_line((strrchr(message, '\n') ?: message) + 1);
	}
	free(message);
	return 0;
}

static int on_libbpf(enum libbpf_print_level level, const char *format, va_list arguments)
{
	return level == LIBBPF_DEBUG ? 0 : on_message(format, arguments);
}

static int on_libxdp(enum libxdp_print_level level, const char *format, va_list arguments)
{
	return level == LIBXDP_DEBUG ? 0 : on_message(format, arguments);
}

void library_log_capture(void)
{
	*reason = '\0';
	libbpf_set_print(on_libbpf);
	libxdp_set_print(on_libxdp);
}

int library_fail(struct error *error, int code, const char *what)
{
	char meaning[128];

	libbpf_strerror(code, meaning, sizeof(meaning)); /* libbpf has codes of its own */
	if (*reason)
		return fail(error, code, "%s: %s", what, reason);
	return fail(error, code, "%s: %s%s", what, meaning,
		    code == -EPERM ? "; run it as root" : "");
}
