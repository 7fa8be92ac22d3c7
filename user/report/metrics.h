/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* The metrics page, in Prometheus's text format. */
#pragma once

#include <event2/buffer.h>

#include "datapath/tables.h"
#include "plan/key_text.h"

struct metric_label {
	char text[2 * sizeof(struct key_text)];
};

struct metric_label metric_label(const char *name);
void metric_describe(struct evbuffer *page, const char *name, const char *type, const char *help);

void metrics_write(struct evbuffer *page, const struct tables *tables, const struct counts *counts,
		   size_t peers);
