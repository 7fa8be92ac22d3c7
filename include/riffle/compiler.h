/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* Hints that matter on a path of 200 instructions: BPF lays out blocks by them. */
#pragma once

#ifndef __always_inline
#define __always_inline inline __attribute__((always_inline))
#endif

#define likely(condition) __builtin_expect(!!(condition), 1)
#define unlikely(condition) __builtin_expect(!!(condition), 0)

/* For headers, which BPF may read at any address, and C only through types like these. */
#ifdef __bpf__
#define UNROLLED _Pragma("unroll")
typedef unsigned long long __attribute__((may_alias)) wide_word;
typedef unsigned int __attribute__((may_alias)) narrow_word;
#else
#define UNROLLED
typedef unsigned long long __attribute__((may_alias, aligned(1))) wide_word;
typedef unsigned int __attribute__((may_alias, aligned(1))) narrow_word;
#endif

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
