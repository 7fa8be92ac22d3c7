/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/*
 * The packet hash: a keyed multiply-and-fold mixer. It is built for speed, and is not a MAC. Its
 * inputs are numbers, not bytes, so hosts of either byte order agree. The top bits are the best.
 */
#pragma once

#include "riffle/address.h"

struct hash_key {
	__u64 first;
	__u64 last;
};

/* Leaves the low bits weak, so it suits a last step whose result is read from the top. */
static __always_inline __u64 hash_finish(__u64 hash, __u64 word)
{
	return (hash ^ word) * 0x9e3779b97f4a7c15ULL;
}

static __always_inline __u64 hash_mix(__u64 hash, __u64 word)
{
	hash = hash_finish(hash, word);
	return hash ^ hash >> 32;
}

static __always_inline __u64 hash_word(const volatile struct hash_key *key, __u64 word)
{
	return hash_finish(hash_mix(key->first, word), key->last);
}

/* The nth of a series of independent hashes. */
static __always_inline __u64 hash_again(__u64 hash, __u32 nth)
{
	return hash_mix(hash_mix(hash, nth), hash);
}

/* Maps a hash evenly onto 0 to count - 1, without a division. */
static __always_inline __u32 hash_below(__u64 hash, __u32 count)
{
	return (hash >> 32) * count >> 32;
}
