/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
#include "plan/heat.h"

/* It shrinks only if the smaller shard would be well under the rate at which it grows. */
#define COOL_SHARE 0.8

/* Retries after a failure raise a tenant's rate, and a poison tenant must gain nothing by them. */
enum heat_step heat_step(const struct hot_config *hot, struct heat heat)
{
	double above = (double)hot->above_pps;

	if (heat.packets_per_second > above * heat.size && heat.size < hot->max_shard_size &&
	    !heat.has_failed_member && heat.since_step_ms >= HEAT_STEP_MS)
		return HEAT_GROW;
	if (!heat.extra_count)
		return HEAT_NONE;
	if (heat.packets_per_second > COOL_SHARE * above * (heat.size - 1) &&
	    heat.size <= hot->max_shard_size)
		return HEAT_STILL_NEEDED;
	return heat.since_needed_ms >= COOLING_MS && heat.since_step_ms >= HEAT_STEP_MS
		       ? HEAT_SHRINK
		       : HEAT_NONE;
}
