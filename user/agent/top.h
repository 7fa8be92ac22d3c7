/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* The heaviest tenants, by name. */
#pragma once

#include <jansson.h>

#include "agent/agent.h"
#include "datapath/decide.h"
#include "plan/key_text.h"

/* A tenant, as the running configuration sees it. */
struct sighting {
	const struct service_config *service;
	const struct tenant_config *tenant; /* NULL if it is not listed */
	struct question question;
	struct decision decision;
	struct key_text name;
};

/* Completes a sighting that has its service and question. */
void sighting_complete(const struct agent *agent, struct sighting *sighting);

/* Returns false if the sample's service is gone. */
bool sighting_of_sample(const struct agent *agent, const struct sample *sample,
			struct sighting *sighting);

/* The heaviest `count` of one service or, with NULL, of all. */
json_t *top_tenants(const struct agent *agent, const struct service_config *only, size_t count);

/* Those, and every backend's counters. */
int top_request(struct agent *agent, const json_t *request, json_t **result, struct error *error);
