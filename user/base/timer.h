/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* libevent's timers, in milliseconds. */
#pragma once

#include <event2/event.h>

#include "base/duration.h"

static inline void timer_set(struct event *timer, unsigned int ms)
{
	struct timeval delay = duration_timeval(ms);

	event_add(timer, &delay);
}
