/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* Reports are built as JSON. Each is printed as that, or read back to be laid out for people. */
#pragma once

#include "base/json.h"
#include "cli/command.h"

/* Prints JSON if --json was given, and otherwise calls `print_text`. */
void print_report(const struct invocation *invocation, const json_t *report,
		  void (*print_text)(const json_t *report));

/* Prints "TITLE (COUNT): " and the first few of an array of strings. Nothing if it is empty. */
void print_some(const char *title, const json_t *names);

/* Prints an array of strings with a space before each. */
void print_words(const json_t *words);

/* The width that fits `heading` and that member of every object in the array. */
int column_width(const json_t *array, const char *key, const char *heading);
