/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/*
 * Reads keys eight bytes at a time, from a frame or from a buffer. Words are little-endian numbers,
 * so hosts of either byte order agree. They are read backwards from a text's end, since a key can
 * end its frame but always has headers before it.
 */
#pragma once

#include <asm/byteorder.h>

#include "riffle/hash.h"

enum {
	FRAME_OFFSET_MASK = 0x3fff,
	TEXT_BUFFER_BYTES = 512,
	TEXT_WORDS_MAX = 32,
	HASTY_WORDS_MAX = 8
};

#define EACH_BYTE(byte) (0x0101010101010101ULL * (byte))

/* Bytes `start` to `end` after `base`, where `start` is at least 16. */
struct text {
	const __u8 *base;
	const __u8 *limit; /* of the frame */
	__u32 start, end;
	bool is_buffer; /* a constant: `base` has TEXT_BUFFER_BYTES and 8 more */
	bool is_hasty;	/* a constant: rare forms count as unreadable, for the careful lane */
};

static __always_inline __u32 words_max(struct text text)
{
	return text.is_hasty ? HASTY_WORDS_MAX : TEXT_WORDS_MAX;
}

static __always_inline struct text text_part(struct text text, __u32 start, __u32 end)
{
	text.start = start;
	text.end = end;
	return text;
}

static __always_inline __u64 word_before(struct text text, __u32 offset)
{
	const __u8 *at = text.base + (opaque(offset - 8) &
				      (text.is_buffer ? TEXT_BUFFER_BYTES - 1 : FRAME_OFFSET_MASK));

	return text.is_buffer || likely(at + 8 <= text.limit)
		       ? __le64_to_cpu(*(const wide_word *)at)
		       : 0;
}

static __always_inline __u32 byte_at(struct text text, __u32 offset)
{
	return word_before(text, offset + 1) >> 56;
}

/* Bytes past the end read as 0. */
static __always_inline __u64 word_at(struct text text, __u32 offset)
{
	if (likely(offset + 8 <= text.end))
		return word_before(text, offset + 8);
	return offset < text.end ? word_before(text, text.end) >> 8 * (offset + 8 - text.end) : 0;
}

/* Sets the top bit of the first byte that has this value. Later bytes may be flagged wrongly. */
static __always_inline __u64 flag_first(__u64 word, __u8 byte)
{
	word ^= EACH_BYTE(byte);
	return (word - EACH_BYTE(1)) & ~word & EACH_BYTE(0x80);
}

/* BPF cannot count trailing zeros. */
static __always_inline __u32 first_flagged(__u64 flags)
{
	return ((flags & -flags) >> 7) * 0x0001020304050607ULL >> 56;
}

/* Only A to Z, as in DNS (RFC 4343). */
static __always_inline __u64 to_lower_case(__u64 word)
{
	__u64 low = word & EACH_BYTE(0x7f);
	__u64 capitals = (low + EACH_BYTE(0x80 - 'A')) & ~(low + EACH_BYTE(0x7f - 'Z')) & ~word;

	return word | (capitals & EACH_BYTE(0x80)) >> 2;
}

/*
 * Goes between two words. After one round, a change in a word's last byte has reached only two
 * bytes of the hash, and the next word could undo it: keys that differ in three places would be one
 * tenant.
 */
static __always_inline __u64 hash_stir(__u64 hash)
{
	return hash_mix(hash, 0);
}

/* For a text of 1 to 8 * `most_words` bytes. */
static __always_inline __u64 hash_text(__u64 hash, struct text text, const __u32 most_words,
				       const bool folds_case)
{
	for (__u32 words = 0; words < most_words; words++, text.end -= 8) {
		__u64 word = word_before(text, text.end);
		__u32 left = opaque(text.end - text.start);

		if (folds_case)
			word = to_lower_case(word);
		if (left <= 8)
			return hash_mix(hash, word >> (8 * (8 - left) & 63));
		hash = hash_stir(hash_mix(hash, word));
	}
	return hash;
}

/*
 * One label of a name in wire form, with its length byte, given the hash of its parent. The first
 * two words are taken with no branch on the length, which the CPU would often guess wrong. They
 * need no stirring while the earlier one is not full.
 */
static __always_inline __u64 hash_label(__u64 parent, struct text label)
{
	__s64 surplus_bits = 8 * (8 - (__s64)(__u32)opaque(label.end - label.start));
	__u64 last = to_lower_case(word_before(label, label.end)),
	      is_long = all_ones_if_negative(surplus_bits);
	__u64 earlier = to_lower_case(word_before(label, label.end - 8));

	if (unlikely(surplus_bits <= -64))
		return hash_text(parent, label, 8, true);
	return hash_mix(parent ^ hash_mix(parent, (earlier >> (surplus_bits & 63) & is_long)),
			last >> (surplus_bits & ~is_long & 63));
}

static __always_inline __u64 hash_bytes(__u64 seed, struct text bytes)
{
	return hash_text(hash_mix(seed, bytes.end - bytes.start), bytes, words_max(bytes), false);
}
