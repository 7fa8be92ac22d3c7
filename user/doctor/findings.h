/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* What the doctor has seen, as a JSON array of objects with check, verdict, text and fix. */
#pragma once

#include <jansson.h>
#include <net/if.h>
#include <stdbool.h>

enum verdict {
	VERDICT_OK,
	VERDICT_WARNING, /* it costs speed, harms only some traffic, or could not be checked */
	VERDICT_FAULT,
};

struct interface {
	unsigned int index;
	char name[IF_NAMESIZE];
	char word[4 * IF_NAMESIZE + 2]; /* the name, as a shell must be given it */
};

/* False if there is none with that index. */
bool interface_find(unsigned int index, struct interface *interface);

void findings_add(json_t *findings, const char *check, enum verdict verdict, const char *format,
		  ...) __attribute__((format(printf, 4, 5)));

/* Gives the last finding the shell command that fixes it. */
void findings_suggest(json_t *findings, const char *format, ...)
	__attribute__((format(printf, 2, 3)));

size_t findings_count(const json_t *findings, enum verdict verdict);
