/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/*
 * Debian 12's libxdp leaks a descriptor for each program that it looks at, which would keep every
 * replaced program and its tables in memory for as long as the agent runs.
 */
#pragma once

/* Closes every descriptor of an XDP program, so call it only while none is in use. */
void close_stray_programs(void);
