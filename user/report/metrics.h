/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* The metrics page, in Prometheus's text format. */
#pragma once

#include <event2/buffer.h>

#include "datapath/tables.h"

void metrics_write(struct evbuffer *page, const struct tables *tables, const struct counts *counts,
		   size_t peers);
