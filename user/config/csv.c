// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
#include "config/csv.h"

#include <csv.h>
#include <errno.h>
#include <obstack.h>
#include <string.h>

#include "base/memory.h"

struct reading {
	struct obstack cells;
	void *start; /* of the row in `cells` */
	struct csv_row row;
	size_t seen;
	bool between_rows;
	csv_row_handler *on_row;
	void *context;
	int result;
};

/* A byte order mark turns up inside a file where exports were joined. */
static size_t space_length(const char *text, size_t length, bool at_end)
{
	static const char *const wide[] = { "\u00a0", "\ufeff" };

	if (length && strchr(" \t\r\n", text[at_end ? length - 1 : 0]))
		return 1;
	FOR_EACH(space, wide, ARRAY_SIZE(wide)) {
		size_t size = strlen(*space);

		if (length >= size && !memcmp(text + (at_end ? length - size : 0), *space, size))
			return size;
	}
	return 0;
}

static void on_cell(void *bytes, size_t length, void *context)
{
	struct reading *reading = context;
	const char *text = bytes ?: "";

	for (size_t space; (space = space_length(text, length, false)); length -= space)
		text += space;
	for (size_t space; (space = space_length(text, length, true));)
		length -= space;
	if (reading->seen < CSV_CELLS_MAX)
		reading->row.cells[reading->seen] = obstack_copy0(&reading->cells, text, length);
	reading->seen++;
	if (length)
		reading->row.count = reading->seen;
}

static void on_row_end(int terminator, void *context)
{
	struct reading *reading = context;

	if (reading->row.count && !reading->result)
		reading->result = reading->on_row(reading->context, &reading->row);
	obstack_free(&reading->cells, reading->start);
	reading->start = obstack_alloc(&reading->cells, 0);
	reading->row.count = reading->seen = 0;
	reading->between_rows = true;
}

size_t csv_line_length(const char *text, const char *end)
{
	const char *at = text;

	while (at < end && *at != '\n' && *at != '\r')
		at++;
	at += at < end && *at == '\r';
	at += at < end && *at == '\n';
	return at - text;
}

int csv_read(struct csv_source *source, csv_row_handler *on_row, void *context)
{
	struct reading reading = { .between_rows = true, .on_row = on_row, .context = context };
	struct csv_parser parser;

	obstack_specify_allocation(&reading.cells, 0, 1, malloc, free);
	reading.start = obstack_alloc(&reading.cells, 0);
	csv_init(&parser, CSV_STRICT | CSV_STRICT_FINI | CSV_REPALL_NL);
	csv_set_delim(&parser, source->delimiter);
	csv_set_blk_size(&parser, 1 << 20);
	for (size_t length; !reading.result && source->text < source->end;
	     source->text += length, source->line++) {
		length = csv_line_length(source->text, source->end);
		if (reading.between_rows)
			reading.row.line = source->line;
		reading.between_rows = false;
		if (csv_parse(&parser, source->text, length, on_cell, on_row_end, &reading) !=
		    length)
			reading.result = -EBADMSG;
	}
	if (!reading.result && csv_fini(&parser, on_cell, on_row_end, &reading))
		reading.result = -EBADMSG;
	source->line = reading.row.line;
	csv_free(&parser);
	obstack_free(&reading.cells, NULL);
	return reading.result;
}
