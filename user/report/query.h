/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* What `riffle explain` is asked about: a flow, or a key alone. */
#pragma once

#include "plan/model.h"
#include "riffle/flow.h"

bool query_is_flow(const char *text);

/* Takes "tcp 192.0.2.7:40000 203.0.113.1:80". */
int query_parse_flow(const char *text, struct flow *flow, struct error *error);

/* Takes a key or a listed tenant's name, and makes up a flow that has it. `tenant` may end up NULL.
 */
int query_parse_key(const char *text, const struct service_config *service, struct flow *flow,
		    const struct tenant_config **tenant, struct error *error);

/* The listed tenant whose flow it is, or NULL. */
const struct tenant_config *query_tenant(const struct service_config *service,
					 const struct flow *flow);

/* The flow's key, as it would be written in a `match`. Empty for key: flow. */
struct address_text query_key_text(const struct service_config *service, const struct flow *flow);
