// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
#include "plan/listed.h"

#include <math.h>
#include <stdint.h>
#include <string.h>

#include "base/memory.h"
#include "plan/overlap_guard.h"
#include "plan/secret.h"

enum {
	CANDIDATES_MAX = 65536, /* for one tenant under max_overlap */
	/* With more, finding the first tenant that does not fit is not worth the wait. */
	PATIENT_TENANTS = 20000,
};

struct turn {
	__u64 hash;
	__u32 tenant;
	bool planned;
};

struct planner {
	const struct config *config;
	const struct service_config *service;
	struct service_plan *plan;
	struct groups *groups;
	struct fleet *fleet;
	struct overlap_guard *guard;
	bool all_taken[SHARD_SIZE_MAX + 1]; /* by size */

	/* The search for one tenant. */
	__u16 *members;
	size_t size, candidates_left;
};

static int compare_turns(const void *left, const void *right)
{
	const struct turn *a = left, *b = right;

	return COMPARE(a->planned, b->planned) ?: COMPARE(a->hash, b->hash) ?: COMPARE(a->tenant, b->tenant);
}

static struct turn *take_turns(const struct secret *secret, const struct service_config *service)
{
	struct turn *turns = allocate(service->tenant_count, sizeof(*turns));
	struct name_key key = secret_name_key(secret, "listed tenant");

	for (size_t i = 0; i < service->tenant_count; i++)
		turns[i] = (struct turn){ name_hash(&key, service->tenants[i].name), i,
					  !service->tenants[i].backends };
	sort_array(turns, service->tenant_count, sizeof(*turns), compare_turns);
	return turns;
}

/* Depth first. A failure stays banned under its later siblings, so each set is tried once. */
static bool search(struct planner *planner)
{
	struct fleet *fleet = planner->fleet;
	size_t position = fleet->row_size, bans_before = fleet->banned_count;
	int candidate;

	if (position == planner->size)
		return true;
	while (planner->candidates_left && (candidate = fleet_best(fleet)) != NO_CANDIDATE) {
		planner->candidates_left--;
		planner->members[position] = fleet->backends[candidate];
		if (guard_admits(planner->guard, planner->members, position + 1, planner->size)) {
			fleet_push(fleet, candidate);
			if (search(planner))
				return true;
			fleet_pop(fleet);
		}
		fleet_ban(fleet, candidate);
		if (!fleet_can_fill(fleet, planner->size))
			break;
	}
	fleet_cut_bans(fleet, bans_before);
	return false;
}

static bool place_planned(struct planner *planner, __u64 hash)
{
	bool guaranteed = planner->size > planner->service->max_overlap;

	/* Without a guarantee any free shard will do, so the search goes on while there is one. */
	planner->candidates_left = guaranteed ? CANDIDATES_MAX : SIZE_MAX;
	fleet_start_row(planner->fleet, hash);
	if (!service_has_groups(planner->service) && !planner->all_taken[planner->size] &&
	    search(planner))
		return true;
	planner->all_taken[planner->size] = true;
	groups_fill_row(planner->groups, hash, planner->size, planner->members);
	return !guaranteed;
}

static bool place_explicit(struct planner *planner, const struct tenant_config *tenant)
{
	memcpy(planner->members, tenant->backends, planner->size * sizeof(*planner->members));
	if (planner->size > planner->service->max_overlap)
		for (size_t count = 1; count <= planner->size; count++)
			if (!guard_admits(planner->guard, planner->members, count, planner->size))
				return false;
	return true;
}

static size_t shared_backends(const struct tenant_config *a, const struct tenant_config *b)
{
	size_t shared = 0;

	FOR_EACH(x, a->backends, a->shard_size)
		FOR_EACH(y, b->backends, b->shard_size)
			shared += *x == *y;
	return shared;
}

static void blame_explicit(const struct planner *planner, const struct tenant_config *tenant,
			   struct error *error)
{
	const struct service_config *service = planner->service;
	const struct tenant_config *worst = tenant;

	FOR_EACH(other, service->tenants, service->tenant_count)
		if (other != tenant && other->backends &&
		    (worst == tenant ||
		     shared_backends(tenant, other) > shared_backends(tenant, worst)))
			worst = other;
	error_set(
		error,
		"tenant \"%s\" shares %zu backends with \"%s\" (%s:%u), and max_overlap is %u; change one list, or raise it",
		tenant->name, shared_backends(tenant, worst), worst->name,
		place_path(planner->config, service, worst->place), worst->place.line,
		service->max_overlap);
}

/* Room grows with the number of sets of max_overlap + 1 backends. */
static void blame_crowding(const struct planner *planner, const struct tenant_config *tenant,
			   size_t placed, struct error *error)
{
	const struct service_config *service = planner->service;
	unsigned int subset = service->max_overlap + 1;
	size_t backends = planner->fleet->count + 1;
	double needed = binomial((double)planner->fleet->count, subset) *
			(double)service->tenant_count / (double)(placed ?: 1);

	while (binomial((double)backends, subset) < needed)
		backends++;
	error_set(
		error,
		"tenant \"%s\" does not fit: %zu backends with max_overlap %u have room for at most %zu of the %zu tenants; "
		"grow to at least %zu backends, raise max_overlap to %u, or use smaller shards",
		tenant->name, planner->fleet->count, service->max_overlap, placed,
		service->tenant_count, backends, subset);
}

static int refuse_tenant(const struct planner *planner, const struct turn *turn, size_t placed,
			 struct error *error)
{
	const struct tenant_config *tenant = &planner->service->tenants[turn->tenant];

	if (turn->planned)
		blame_crowding(planner, tenant, placed, error);
	else
		blame_explicit(planner, tenant, error);
	place_prefix(error, planner->config, planner->service, tenant->place);
	return -ENOSPC;
}

/* No two tenants can hold the same max_overlap + 1 backends, and such sets run out. */
static int refuse_hopeless(const struct planner *planner, const struct turn *turns,
			   struct error *error)
{
	const struct service_config *service = planner->service;
	double free_sets = binomial((double)planner->fleet->count, service->max_overlap + 1);

	if (service->tenant_count <= PATIENT_TENANTS)
		return 0;
	FOR_EACH(turn, turns, service->tenant_count) {
		free_sets -= binomial(service->tenants[turn->tenant].shard_size,
				      service->max_overlap + 1);
		if (free_sets < 0 && turn->planned)
			return refuse_tenant(planner, turn, turn - turns, error);
	}
	return 0;
}

static int place_all(struct planner *planner, const struct turn *turns, struct progress *progress,
		     struct error *error)
{
	FOR_EACH(turn, turns, planner->service->tenant_count) {
		const struct tenant_config *tenant = &planner->service->tenants[turn->tenant];

		planner->members = planner->plan->members + planner->plan->starts[turn->tenant];
		planner->size = tenant->shard_size;
		if (!(turn->planned ? place_planned(planner, turn->hash)
				    : place_explicit(planner, tenant)))
			return refuse_tenant(planner, turn, turn - turns, error);
		if (!service_has_groups(planner->service))
			guard_add(planner->guard, planner->members, planner->size);
		progress_step(progress);
	}
	return 0;
}

int plan_listed(const struct config *config, const struct service_config *service,
		struct groups *groups, struct service_plan *plan, struct progress *progress,
		struct error *error)
{
	struct planner planner = { config, service, plan, groups, groups->fleets };
	struct turn *turns = take_turns(&config->secret, service);
	int err = refuse_hopeless(&planner, turns, error);

	if (!err && (err = guard_new(&config->secret, service, &planner.guard, error)))
		place_prefix(error, config, service, service->tenants->place);
	err = err ?: place_all(&planner, turns, progress, error);
	guard_free(planner.guard);
	free(turns);
	return err;
}
