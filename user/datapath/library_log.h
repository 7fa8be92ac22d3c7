/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/*
 * libbpf and libxdp print as they try things that may rightly fail. This keeps them quiet, and
 * keeps the kernel's own words for the message. RIFFLE_DEBUG=1 shows everything.
 */
#pragma once

#include "base/error.h"

/* Also forgets what was said before. */
void library_log_capture(void);

/* Like fail_errno, with the kernel's reason in place of the errno's if it gave one. */
int library_fail(struct error *error, int code, const char *what);
