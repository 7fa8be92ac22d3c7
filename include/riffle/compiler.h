/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* Hints that matter on a path of 200 instructions: BPF lays out blocks by them. */
#pragma once

#ifndef __always_inline
#define __always_inline inline __attribute__((always_inline))
#endif

#define likely(condition) __builtin_expect(!!(condition), 1)
#define unlikely(condition) __builtin_expect(!!(condition), 0)
