/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* One line on standard error for each event. The service manager adds the time. */
#pragma once

void log_line(const char *format, ...) __attribute__((format(printf, 1, 2)));
