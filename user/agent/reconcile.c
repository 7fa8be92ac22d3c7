// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
#include "agent/reconcile.h"

#include <malloc.h>
#include <string.h>

#include "agent/checks.h"
#include "agent/next_hops.h"
#include "agent/web.h"
#include "base/duration.h"
#include "base/log.h"
#include "config/config.h"
#include "datapath/attach.h"
#include "datapath/counts.h"
#include "datapath/views.h"

/* Verdicts that come together make one view. */
enum {
	GATHER_MS = 1
};

void reconcile_soon(void *context)
{
	struct timeval delay = duration_timeval(GATHER_MS);
	struct agent *agent = context;

	if (!evtimer_pending(agent->publish, NULL))
		event_add(agent->publish, &delay);
}

void reconcile_views(evutil_socket_t fd, short what, void *context)
{
	struct agent *agent = context;

	views_publish(&agent->generation->tables);
	if (!agent->announced && views_are_open(&agent->generation->tables)) {
		log_line("forwarding on %s", agent->plan->config->interface);
		agent->announced = true;
	}
}

void reconcile_next_hops(void *context)
{
	struct agent *agent = context;
	struct error error;
	int err = next_hops_resolve(agent->next_hops, &agent->generation->tables, &error);

	/* The program went with the interface. A service manager can start afresh on its successor.
	 */
	if (err == -ENODEV) {
		agent->failure =
			fail(agent->error, err, "%s was removed", agent->plan->config->interface);
		event_base_loopbreak(agent->base);
	} else if (err) {
		log_line("%s", error.text);
	}
	reconcile_soon(agent);
}

static int prepare(struct agent *agent, const struct plan *plan, struct generation **generation,
		   struct error *error)
{
	const struct generation *previous = agent->generation;
	struct counts counts = { 0 };
	struct tables tables = { 0 };
	int err = previous ? counts_read(previous, &counts, error) : 0;

	if (!err) {
		tables_build(&tables, plan, previous ? &previous->tables : &(struct tables){ 0 },
			     &counts);
		err = next_hops_resolve(agent->next_hops, &tables, error);
	}
	if (!err) {
		views_publish(&tables);
		err = generation_create(&tables, previous, generation, error);
	}
	tables_free(&tables);
	counts_free(&counts);
	return err;
}

/* The old port is closed first, since the new one may be the same on a wider address. */
static int serve_metrics(struct agent *agent, const struct endpoint *endpoint, struct error *error)
{
	if (agent->web && endpoint_equal(web_endpoint(agent->web), endpoint))
		return 0;
	web_close(agent->web);
	agent->web = NULL;
	return endpoint->port ? web_open(agent, endpoint, &agent->web, error) : 0;
}

int reconcile_plan(struct agent *agent, struct plan *plan, struct error *error)
{
	const struct config *config = plan->config;
	struct generation *generation = NULL;
	int err = serve_metrics(agent, &config->metrics, error);
	err = err ?: prepare(agent, plan, &generation, error);
	err = err ?: checks_prepare(agent->checks, agent->ifindex, config, error);
	if (!err && (err = attach_generation(generation, agent->ifindex, error)))
		error_prefix(error, "%s: ", config->interface);
	if (err) {
		generation_close(generation);
		if (agent->plan)
			serve_metrics(agent, &agent->plan->config->metrics, &(struct error){ "" });
		return err;
	}
	checks_follow(agent->checks, &generation->tables, config);
	generation_close(agent->generation);
	plan_free(agent->plan);
	agent->generation = generation;
	agent->plan = plan;
	agent->fingerprint = plan_fingerprint(plan);
	reconcile_soon(agent);
	malloc_trim(0);
	return 0;
}

int reconcile_reload(struct agent *agent, struct error *error)
{
	struct plan *plan;
	int err = config_load(agent->config_path, NULL, &plan, error);

	if (!err && strcmp(plan->config->interface, agent->plan->config->interface) != 0)
		err = fail(error, -EINVAL,
			   "%s: a reload cannot change the interface; detach and run again",
			   agent->config_path);
	err = err ?: reconcile_plan(agent, plan, error);
	if (err) {
		plan_free(plan);
		log_line("reload refused, and nothing changed: %s", error->text);
	} else {
		log_line("reloaded %s", agent->config_path);
	}
	return err;
}
