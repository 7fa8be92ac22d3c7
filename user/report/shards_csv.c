// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
#include "report/shards_csv.h"

#include <csv.h>
#include <string.h>

#include "base/memory.h"
#include "plan/population.h"

/* There is a byte free before `text`, for the apostrophe that stops a spreadsheet running it. */
static void write_cell(FILE *out, char *text, char after)
{
	if (strchr("=+-@", *text))
		*--text = '\'';
	if (strpbrk(text, ",\"") || *text == ' ' || text[strlen(text) - 1] == ' ')
		csv_fwrite(out, text, strlen(text));
	else
		fputs(text, out);
	putc(after, out);
}

static void write_tenant(FILE *out, const struct population *listed, size_t index)
{
	const struct service_config *service = listed->service;
	struct members members = population_shard(listed, index);
	char room[1 + SHARD_SIZE_MAX * NAME_SIZE], *cell = room + 1, *end = cell;

	stpcpy(cell, service->name);
	write_cell(out, cell, ',');
	stpcpy(cell, service->tenants[index].name);
	write_cell(out, cell, ',');
	FOR_EACH(backend, members.backends, members.count)
		end = stpcpy(stpcpy(end, end > cell ? " " : ""), service->backends[*backend].name);
	write_cell(out, cell, '\n');
}

void shards_csv_write(FILE *out, const struct plan *plan, const struct service_config *services,
		      size_t count)
{
	fputs("service,tenant,backends\n", out);
	FOR_EACH(service, services, count) {
		struct population listed = listed_population(plan, service);

		for (size_t i = 0; i < listed.count; i++)
			write_tenant(out, &listed, i);
	}
}
