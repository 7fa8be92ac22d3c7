// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
#include "cli/output.h"

#include <string.h>

enum {
	NAMES_SHOWN = 30
};

void print_report(const struct invocation *invocation, const json_t *report,
		  void (*print_text)(const json_t *report))
{
	if (!option_value(invocation, &json_option)) {
		print_text(report);
		return;
	}
	json_dumpf(report, stdout, JSON_INDENT(2) | JSON_REAL_PRECISION(12));
	putchar('\n');
}

void print_some(const char *title, const json_t *names)
{
	size_t count = json_array_size(names);

	if (!count)
		return;
	printf("%s (%zu):", title, count);
	for (size_t i = 0; i < count && i < NAMES_SHOWN; i++)
		printf("%s %s", i ? "," : "", json_string_value(json_array_get(names, i)));
	puts(count > NAMES_SHOWN ? ", ...; --json has all" : "");
}

void print_words(const json_t *words)
{
	const json_t *word;
	size_t i;

	json_array_foreach(words, i, word)
		printf(" %s", json_string_value(word));
}

int column_width(const json_t *array, const char *key, const char *heading)
{
	size_t width = strlen(heading), i;
	const json_t *item;

	json_array_foreach(array, i, item)
		if (strlen(text_at(item, key)) > width)
			width = strlen(text_at(item, key));
	return (int)width;
}
