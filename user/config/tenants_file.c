// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
/* The header is the first line that names the columns, and it also shows the delimiter. */
#include <stdio.h>
#include <string.h>

#include "base/file.h"
#include "base/memory.h"
#include "config/csv.h"
#include "config/tenant_list.h"

enum {
	FILE_MAX_MIB = 256,
	TITLE_LINES_MAX = 100,
	FOUND = 1,
	NO_CELL = -1
};
enum column {
	COLUMN_NAME,
	COLUMN_MATCH,
	COLUMN_SHARD_SIZE,
	COLUMN_BACKENDS,
	COLUMN_PPS,
	COLUMN_BPS,
	COLUMN_CPS,
	COLUMNS
};

static const char *const column_names[] = { "name", "match", "shard_size", "backends",
					    "pps",  "bps",   "cps" };

/* Other titles are refused, since one may be a setting that was misspelt. */
static const char *const ignored_titles[] = { "#", "note", "comment", "remark", "description" };

struct table {
	struct tenant_list *list;
	int cell_of[COLUMNS];
	bool ignored[CSV_CELLS_MAX];
	bool has_header;
	unsigned int stray_line; /* above the header, and looks like a tenant */
};

#define DIGITS "0123456789"
#define LINE(number) (&(struct node){ .place = { number, 0, true } })

static enum column column_named(const char *title)
{
	char plain[16];
	enum column column = 0;

	snprintf(plain, sizeof(plain), "%s", title);
	for (char *at = plain; (at = strpbrk(at, " -"));)
		*at = '_';
	while (column < COLUMNS && strcasecmp(plain, column_names[column]) != 0)
		column++;
	return column;
}

static bool is_header(const struct csv_row *row)
{
	unsigned int found = 0;

	for (size_t i = 0; i < row->count && i < CSV_CELLS_MAX; i++)
		found |= 1 << column_named(row->cells[i]);
	return found & 1 << COLUMN_NAME && found & 1 << COLUMN_MATCH;
}

static bool is_ignored(const char *title)
{
	FOR_EACH(start, ignored_titles, ARRAY_SIZE(ignored_titles))
		if (!strncasecmp(title, *start, strlen(*start)))
			return true;
	return false;
}

static bool starts_with_match(const struct table *table, const char *cell)
{
	char word[NAME_SIZE];

	snprintf(word, sizeof(word), "%.*s", (int)strcspn(cell, SEPARATORS), cell);
	return looks_like_match(table->list->reader->service, word);
}

static int try_as_header(void *context, const struct csv_row *row)
{
	struct table *table = context;

	if (is_header(row))
		return FOUND;
	for (size_t i = 0; i < row->count && i < CSV_CELLS_MAX; i++)
		if (row->count > 1 && starts_with_match(table, row->cells[i]))
			table->stray_line = row->line;
	return 0;
}

static bool find_header(struct table *table, struct csv_source *source)
{
	for (; source->text < source->end && source->line <= TITLE_LINES_MAX; source->line++) {
		const char *next = source->text + csv_line_length(source->text, source->end);

		for (const char *delimiter = ",;\t|"; *delimiter; delimiter++) {
			source->delimiter = *delimiter;
			if (csv_read(&(struct csv_source){ source->text, next, source->line,
							   *delimiter },
				     try_as_header, table) == FOUND)
				return true;
		}
		source->text = next;
	}
	return false;
}

static int read_header(struct table *table, const struct csv_row *row)
{
	FOR_EACH(cell, table->cell_of, COLUMNS)
		*cell = NO_CELL;
	memset(table->ignored, 0, sizeof(table->ignored));
	for (size_t i = 0; i < row->count; i++) {
		enum column column = column_named(row->cells[i]);

		table->ignored[i] = is_ignored(row->cells[i]);
		if (!*row->cells[i] || table->ignored[i])
			continue;
		if (column == COLUMNS)
			return refuse(
				table->list->reader, LINE(row->line),
				"unknown column \"%s\"; the columns are name, match, shard_size, backends, pps, bps and cps; start a title with # to ignore its column",
				row->cells[i]);
		if (table->cell_of[column] != NO_CELL)
			return refuse(table->list->reader, LINE(row->line),
				      "there are two columns named %s", column_names[column]);
		table->cell_of[column] = (int)i;
	}
	table->has_header = true;
	return 0;
}

/* A column of numbers that has gaps is often exported as 4.0, or 4,00. */
static void drop_zero_fraction(char *number)
{
	char *point = number + strspn(number, DIGITS);
	size_t zeros = *point == '.' || *point == ',' ? strspn(point + 1, "0") : 0;

	if (point > number && zeros && zeros < 3 && !point[zeros + 1])
		*point = '\0';
}

/* A spreadsheet may write port 10443 as 10,443, which is also a list of two. */
static int refuse_grouped_port(struct reader *reader, const struct node *cell)
{
	const char *text = cell->text, *comma = text + strspn(text, DIGITS);

	if (!IS_NUMBER(reader->service->parts) || *comma != ',' || strlen(comma + 1) != 3 ||
	    strspn(comma + 1, DIGITS) != 3 || comma == text ||
	    strtod(text, NULL) * 1000 + strtod(comma + 1, NULL) > 65535)
		return 0;
	return refuse(reader, cell,
		      "\"%s\" could be one port or two; remove the comma, or put a space after it",
		      text);
}

static int read_tenant(struct table *table, const struct csv_row *row)
{
	const struct node *given[COLUMNS] = { 0 };
	struct reader *reader = table->list->reader;
	struct node cells[COLUMNS];

	for (int i = 0; i < (int)row->count; i++) {
		enum column column = 0;

		if (!row->cells[i][strspn(row->cells[i], SEPARATORS)] || table->ignored[i])
			continue;
		while (column < COLUMNS && table->cell_of[column] != i)
			column++;
		if (column == COLUMNS)
			return refuse(
				reader, LINE(row->line),
				"cell %d, \"%s\", is under no column; quote a value that holds the delimiter",
				i + 1, row->cells[i]);
		if (column == COLUMN_SHARD_SIZE ||
		    (column == COLUMN_MATCH && !(reader->service->parts & CONTENT_PARTS)))
			drop_zero_fraction(row->cells[i]);
		cells[column] =
			(struct node){ NODE_SCALAR, LINE(row->line)->place, .text = row->cells[i] };
		given[column] = &cells[column];
	}
	if (!given[COLUMN_NAME] || !given[COLUMN_MATCH])
		return refuse(reader, LINE(row->line),
			      "this row has no %s; every row needs a name and a match",
			      given[COLUMN_NAME] ? "match" : "name");
	return refuse_grouped_port(reader, given[COLUMN_MATCH])
		       ?: tenant_list_add(table->list,
					  &(struct mention){
						  given[COLUMN_NAME], given[COLUMN_MATCH],
						  given[COLUMN_SHARD_SIZE], given[COLUMN_BACKENDS],
						  .rates = { given[COLUMN_PPS], given[COLUMN_BPS],
							     given[COLUMN_CPS] } });
}

/* A header can come again, where exports were joined or paged. */
static int read_row(void *context, const struct csv_row *row)
{
	struct table *table = context;
	int name = table->cell_of[COLUMN_NAME];

	if (row->count > CSV_CELLS_MAX)
		return refuse(table->list->reader, LINE(row->line), "this row has over %d cells",
			      CSV_CELLS_MAX);
	if (!table->has_header ||
	    (name < (int)row->count && !strcasecmp(row->cells[name], "name") && is_header(row)))
		return read_header(table, row);
	return read_tenant(table, row);
}

static int read_table(struct tenant_list *list, const struct file_content *content)
{
	struct csv_source source = { content->bytes, content->bytes + content->size, 1 };
	struct table table = { list };
	int err;

	if (memchr(content->bytes, 0, content->size))
		return refuse(
			list->reader, LINE(1),
			"the file has NUL bytes, as UTF-16 and workbooks do; save it as CSV in UTF-8");
	source.text += byte_order_mark_length(source.text);
	if (!find_header(&table, &source))
		return refuse(list->reader, LINE(1),
			      "there is no header row with the columns name and match");
	if (table.stray_line)
		return refuse(
			list->reader, LINE(table.stray_line),
			"this looks like a tenant, but the header is on line %u; move the header up",
			source.line);
	err = csv_read(&source, read_row, &table);
	if (err == -EBADMSG)
		return refuse(
			list->reader, LINE(source.line),
			"a quote in this row is unclosed or out of place; in a quoted cell, write it twice");
	return err;
}

int tenant_list_add_file(struct tenant_list *list, const struct node *path)
{
	struct reader *reader = list->reader;
	struct file_content content;
	char *full_path;
	int err;

	if (expect_scalar(reader, "tenants_file", path))
		return -EINVAL;
	full_path = path_beside(reader->config->path, path->text);
	reader->service->tenants_path =
		config_keep_text(reader->config, full_path, strlen(full_path));
	err = file_read(full_path, FILE_MAX_MIB, &content, reader->error)
		      ? refuse_at(reader, path)
		      : read_table(list, &content);
	free(content.bytes);
	free(full_path);
	return err;
}
