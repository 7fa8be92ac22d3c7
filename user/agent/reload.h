/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* Reads and plans the configuration in a thread, so that checks go on, and then makes it live. */
#pragma once

#include "agent/agent.h"
#include "agent/control.h"

struct reloader *reloader_new(struct agent *agent);
void reloader_free(struct reloader *reloader);

/* Reloads are made in turn. `caller` may be NULL. */
void reload_request(struct reloader *reloader, struct caller *caller, bool force);

/* After verdicts are published: a reload is answered once its new backends have theirs. */
void reload_note_progress(struct reloader *reloader);
