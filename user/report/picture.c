// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
#include "report/picture.h"

#include <math.h>
#include <stdarg.h>
#include <string.h>
#include <sys/param.h>

#include "base/memory.h"
#include "plan/overlaps.h"

enum {
	GRID_BACKENDS_MAX = 64,
	GRID_TENANTS_MAX = 128,
	SAMPLE_ROWS = 24,
	LOAD_BARS = 12
};

/* In pixels. */
enum {
	MARGIN = 20,
	CELL = 18,
	LETTER = 7,
	LINE = 20,
	BAR_LABELS = 110,
	BAR_LENGTH = 400,
	LEAST_WIDTH = 720
};

struct canvas {
	FILE *out;
	int width, y;
};

__attribute__((format(printf, 5, 6))) static void
draw_text(struct canvas *canvas, int x, int y, const char *style, const char *format, ...)
{
	char text[2 * NAME_SIZE];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	fprintf(canvas->out, "<g transform='translate(%d %d)'><text %s>", x, y, style);
	for (const char *at = text; *at; at++)
		fprintf(canvas->out, strchr("<>&", *at) ? "&#%d;" : "%c", *at);
	fputs("</text></g>\n", canvas->out);
}

static void draw_box(struct canvas *canvas, int x, int width, bool filled)
{
	fprintf(canvas->out, "<rect x='%d' y='%d' width='%d' height='%d' rx='2' fill='%s'/>\n", x,
		canvas->y, width, CELL - 2, filled ? "#2563eb" : "#e5e7eb");
	canvas->width = MAX(canvas->width, x + width + MARGIN);
}

static void draw_grid_row(struct canvas *canvas, const struct population *population, size_t index,
			  int left)
{
	struct members members = population_shard(population, index);
	bool held[GRID_BACKENDS_MAX] = { 0 };

	FOR_EACH(backend, members.backends, members.count)
		held[*backend] = true;
	if (population->listed)
		draw_text(canvas, left - LETTER, canvas->y + 12, "text-anchor='end'", "%s",
			  population->service->tenants[index].name);
	else
		draw_text(canvas, left - LETTER, canvas->y + 12, "text-anchor='end'", "row %zu",
			  index);
	for (size_t i = 0; i < population->service->backend_count; i++)
		draw_box(canvas, left + (int)i * CELL, CELL - 2, held[i]);
	canvas->y += CELL;
}

static void draw_grid(struct canvas *canvas, const struct population *population)
{
	const struct service_config *service = population->service;
	size_t tenant_letters = strlen("row 00"), backend_letters = 0;
	int left;

	FOR_EACH(tenant, service->tenants, service->tenant_count)
		tenant_letters = MAX(tenant_letters, strlen(tenant->name));
	FOR_EACH(backend, service->backends, service->backend_count)
		backend_letters = MAX(backend_letters, strlen(backend->name));
	left = MARGIN + (int)(tenant_letters + 1) * LETTER;
	canvas->y += (int)(backend_letters + 1) * LETTER;
	for (size_t i = 0; i < service->backend_count; i++)
		draw_text(canvas, left + (int)i * CELL + 12, canvas->y - 4,
			  "transform='rotate(-90)'", "%s", service->backends[i].name);
	for (size_t i = 0;
	     i < (population->listed ? population->count : MIN(population->count, SAMPLE_ROWS));
	     i++)
		draw_grid_row(canvas, population, i, left);
}

static void draw_bar(struct canvas *canvas, const char *label, double fraction,
		     unsigned long long count)
{
	int length = count ? MAX(1, (int)(fraction * BAR_LENGTH)) : 0;

	draw_text(canvas, MARGIN + BAR_LABELS - LETTER, canvas->y + 12, "text-anchor='end'", "%s",
		  label);
	draw_box(canvas, MARGIN + BAR_LABELS, length, true);
	draw_text(canvas, MARGIN + BAR_LABELS + length + LETTER, canvas->y + 12, "", "%llu", count);
	canvas->y += CELL;
}

static void draw_heading(struct canvas *canvas, const char *heading)
{
	draw_text(canvas, MARGIN, canvas->y + LINE, "", "%s", heading);
	canvas->y += LINE + LINE / 2;
}

static void draw_overlaps(struct canvas *canvas, const struct population *population)
{
	struct overlaps overlaps = overlaps_count(population, false);
	double all = (double)population->count * (double)population->count / 2;
	char label[32];

	draw_heading(canvas, "Pairs, by how many backends they share (logarithmic)");
	for (size_t shared = 0; shared <= overlaps.largest; shared++) {
		snprintf(label, sizeof(label), "%zu", shared);
		draw_bar(canvas, label, log1p((double)overlaps.pairs[shared]) / log1p(all),
			 overlaps.pairs[shared]);
	}
}

static void draw_loads(struct canvas *canvas, const struct population *population)
{
	size_t count = population->service->backend_count, bars[LOAD_BARS] = { 0 }, tallest = 1;
	double *shares = population_load(population, NULL), low = 1, high = 0, step;
	char label[32];

	FOR_EACH(share, shares, count) {
		low = fmin(low, *share);
		high = fmax(high, *share);
	}
	step = (high - low) / LOAD_BARS * (1 + 1e-9) + 1e-12;
	FOR_EACH(share, shares, count) {
		size_t height = ++bars[(size_t)((*share - low) / step)];

		tallest = MAX(tallest, height);
	}
	draw_heading(canvas, "Backends, by load as a multiple of the mean");
	for (int bar = 0; bar < LOAD_BARS; bar++) {
		snprintf(label, sizeof(label), "%.2f to %.2f", (low + bar * step) * (double)count,
			 (low + (bar + 1) * step) * (double)count);
		draw_bar(canvas, label, (double)bars[bar] / (double)tallest, bars[bar]);
	}
	free(shares);
}

static void draw_service(struct canvas *canvas, const struct plan *plan,
			 const struct service_config *service)
{
	struct population population = service->tenant_count ? listed_population(plan, service)
							     : unlisted_population(plan, service);

	draw_text(canvas, MARGIN, canvas->y + LINE, "font-weight='bold'",
		  "%s: %zu %s on %zu backends", service->name, population.count,
		  population.listed ? "listed tenants" : "rows", service->backend_count);
	canvas->y += LINE + LINE / 2;
	if (service->backend_count <= GRID_BACKENDS_MAX &&
	    service->tenant_count <= GRID_TENANTS_MAX) {
		draw_grid(canvas, &population);
	} else if (population.count) {
		draw_overlaps(canvas, &population);
		draw_loads(canvas, &population);
	}
	canvas->y += MARGIN;
}

void picture_write(FILE *out, const struct plan *plan, const struct service_config *services,
		   size_t count)
{
	size_t size;
	char *body;
	struct canvas canvas = { must_have(open_memstream(&body, &size)), LEAST_WIDTH };

	FOR_EACH(service, services, count)
		draw_service(&canvas, plan, service);
	fclose(canvas.out);
	fprintf(out,
		"<svg xmlns='http://www.w3.org/2000/svg' width='%d' height='%d' font-family='monospace' font-size='11'>\n"
		"<rect width='100%%' height='100%%' fill='white'/>\n%s</svg>\n",
		canvas.width, canvas.y, body);
	free(body);
}
