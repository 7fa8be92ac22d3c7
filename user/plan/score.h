/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* Rendezvous scores, in integers only, so that every host and instruction set ranks alike. */
#pragma once

#include <linux/types.h>
#include <stddef.h>

/* Marks a backend that is out of the running. No real score is this high. */
#define SCORE_EXCLUDED 0xffffffffU

/* A backend is known by two words of its name's hash, since one would collide in a large fleet. */
static inline __u32 score_of(__u32 seed, __u32 salt, __u32 odd_multiplier)
{
	__u32 score = (seed ^ salt) * odd_multiplier;

	return ((score ^ score >> 15) * 0x846ca68bU) >> 1;
}

/* Scores `count` backends. This loop is nearly all of the planner's time. */
void score_all(__u32 seed, const __u32 *salts, const __u32 *multipliers, __u32 *scores,
	       size_t count);

/* The place of the first lowest score. */
size_t score_lowest(const __u32 *scores, size_t count);

/*
 * -log2(1 - u) in 32-bit fixed point, where u is the score as a fraction. This is exponentially
 * distributed, so the lowest cost / weight falls to each backend in proportion to its weight.
 */
__u64 score_cost(__u32 score);
