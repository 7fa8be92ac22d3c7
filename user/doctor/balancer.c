/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
#include "base/memory.h"
#include "doctor/checks.h"

static bool keys_on_vlan(const struct config *config)
{
	FOR_EACH(service, config->services, config->service_count)
		if (service->parts & PART(KEY_VLAN))
			return true;
	return false;
}

static int examine(json_t *findings, const struct interface *interface, struct routes *routes,
		   const struct config *config, struct error *error)
{
	int err = routes_refresh(routes);

	if (err)
		return fail_errno(error, err, "cannot read interface %s", interface->name);
	check_link(findings, interface, routes_link(routes));
	check_driver_mode(findings, interface);
	check_offloads(findings, interface, config && keys_on_vlan(config));
	/* A link that is down would put every backend at fault. */
	if (!config || !routes_link(routes)->running)
		return 0;
	return check_next_hops(findings, interface, routes, config, error);
}

int examine_balancer(json_t *findings, const char *interface_name, const struct config *config,
		     struct error *error)
{
	struct interface interface;
	struct routes *routes;
	int err;

	if (!interface_find(if_nametoindex(interface_name), &interface)) {
		findings_add(findings, "link", VERDICT_FAULT,
			     "there is no interface \"%s\"; `ip link` lists them", interface_name);
		return 0;
	}
	err = routes_open(interface.index, &routes, error);
	err = err ?: examine(findings, &interface, routes, config, error);
	routes_close(routes);
	return err;
}
