// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
#include "base/memory.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void *must_have(void *allocation)
{
	if (!allocation) {
		fputs("riffle: out of memory\n", stderr);
		abort();
	}
	return allocation;
}

void *allocate(size_t count, size_t size)
{
	return must_have(calloc(count ?: 1, size));
}

void *duplicate(const void *array, size_t count, size_t size)
{
	void *copy = allocate(count, size);

	return count ? memcpy(copy, array, count * size) : copy;
}

char *format_text(const char *format, ...)
{
	va_list arguments;
	char *text;

	va_start(arguments, format);
	if (vasprintf(&text, format, arguments) < 0)
		text = NULL;
	va_end(arguments);
	return must_have(text);
}

/* The capacity is the count rounded up to a power of two, so it need not be stored. */
static size_t capacity_for(size_t count)
{
	return count <= 1 ? 1 : 2UL << (63 - __builtin_clzl(count - 1));
}

void *extend_array(void *array, size_t count, size_t more, size_t size)
{
	if (!array || count + more > capacity_for(count))
		array = must_have(reallocarray(array, capacity_for(count + more), size));
	memset((char *)array + count * size, 0, more * size);
	return array;
}

void sort_array(void *array, size_t count, size_t size, int (*compare)(const void *, const void *))
{
	if (count)
		qsort(array, count, size, compare);
}
