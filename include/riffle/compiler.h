/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* Hints that matter on a path of 200 instructions: BPF lays out blocks by them. */
#pragma once

#ifndef __always_inline
#define __always_inline inline __attribute__((always_inline))
#endif

#define likely(condition) __builtin_expect(!!(condition), 1)
#define unlikely(condition) __builtin_expect(!!(condition), 0)

/* The barrier stops the compiler from making a branch of it, since BPF has no conditional move. */
static __always_inline unsigned long long all_ones_if_negative(long long number)
{
	number >>= 63;
	asm("" : "+r"(number));
	return number;
}

/* Hides where a value came from. A choice between two fields would otherwise become a choice of
 * pointers, and force their whole structure out of registers and onto the stack. */
static __always_inline unsigned long long opaque(unsigned long long value)
{
	asm("" : "+r"(value));
	return value;
}
