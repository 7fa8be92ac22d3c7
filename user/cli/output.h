/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* Reports are built as JSON. Each is printed as that, or read back to be laid out for people. */
#pragma once

#include <jansson.h>

#include "cli/command.h"

/* Prints JSON if --json was given, and otherwise calls `print_text`. */
void print_report(const struct invocation *invocation, const json_t *report,
		  void (*print_text)(const json_t *report));

/* A member of an object: "" or 0 where it is missing or null. */
const char *text_at(const json_t *object, const char *key);
long long integer_at(const json_t *object, const char *key);
bool flag_at(const json_t *object, const char *key);

/* Prints an array of strings with a space before each. */
void print_words(const json_t *words);

/* The width that fits `heading` and that member of every object in the array. */
int column_width(const json_t *array, const char *key, const char *heading);
