/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* Rows of a CSV file as spreadsheets export it, by libcsv, with the line that each starts on. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum {
	CSV_CELLS_MAX = 64
};

struct csv_row {
	char *cells[CSV_CELLS_MAX]; /* trimmed */
	size_t count; /* up to the last cell that is not empty; may pass CSV_CELLS_MAX */
	unsigned int line;
};

/* Not called for empty rows. Anything but 0 stops the reading and is returned. */
typedef int csv_row_handler(void *context, const struct csv_row *row);

struct csv_source {
	const char *text, *end;
	unsigned int line; /* of `text`; after -EBADMSG, of the row with a misplaced quote */
	char delimiter;
};

/* The length of the line at `text`, with its LF, CRLF or CR. */
size_t csv_line_length(const char *text, const char *end);

int csv_read(struct csv_source *source, csv_row_handler *on_row, void *context);
