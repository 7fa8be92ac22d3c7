/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/*
 * The control socket. A client sends one line of JSON, {"command": NAME, ...}, and reads one back:
 * {"result": ...} or {"error": TEXT}. Only its owner, root, may connect.
 */
#pragma once

#include <event2/event.h>
#include <jansson.h>

#include "base/error.h"

struct control;
struct caller;

/* Must answer the caller once, now or later. The request is freed when it returns. */
typedef void control_handler(void *context, struct caller *caller, const json_t *request);

int control_open(struct event_base *base, int state_dir_fd, control_handler *handler, void *context,
		 struct control **control, struct error *error);

/* Hangs up on callers that are still waiting. */
void control_close(struct control *control);

/* Takes over `result`, which may be NULL. */
void caller_answer(struct caller *caller, json_t *result);
void caller_refuse(struct caller *caller, const struct error *error);
