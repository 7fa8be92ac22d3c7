/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/*
 * Allocation that cannot fail. Every input has a limit, so running out of memory is not an error to
 * report but a reason to abort, which is safe: forwarding outlives the agent.
 */
#pragma once

#include <stddef.h>
#include <stdlib.h>

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))

/* Declares `item`, and points it at each of `count` elements in turn. */
#define FOR_EACH(item, array, count) \
	for (typeof((array)[0]) *item = (array); (size_t)((item) - (array)) < (count); (item)++)

/* Returns a library's fresh allocation, or aborts if it is NULL. */
void *must_have(void *allocation) __attribute__((returns_nonnull));

/* Zeroed, and never NULL. */
void *allocate(size_t count, size_t size) __attribute__((returns_nonnull));
void *duplicate(const void *array, size_t count, size_t size) __attribute__((returns_nonnull));
char *format_text(const char *format, ...) __attribute__((format(printf, 1, 2), returns_nonnull));

/* Makes room for `more` zeroed elements in an array that only this function has allocated. */
void *extend_array(void *array, size_t count, size_t more, size_t size)
	__attribute__((returns_nonnull));

/* Adds a zeroed element to such an array, and yields a pointer to it. */
#define APPEND(array, count) \
	((array) = extend_array(array, count, 1, sizeof(*(array))), &(array)[(count)++])

/* qsort, for arrays that may be NULL when empty. */
void sort_array(void *array, size_t count, size_t size, int (*compare)(const void *, const void *));

#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))
