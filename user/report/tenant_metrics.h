/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* The metrics that name tenants, from the same JSON as `top` and `status` show. */
#pragma once

#include <event2/buffer.h>
#include <jansson.h>

/* `services` has each one's "name", "quarantines" and "hot". */
void tenant_metrics_write(struct evbuffer *page, const json_t *top, const json_t *services);
