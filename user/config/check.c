// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
#include <curl/curl.h>
#include <string.h>

#include "base/duration.h"
#include "base/memory.h"
#include "config/sections.h"

/* A dead backend is out in 0.6 s and a silent one in 2.6 s, and one lost probe changes nothing. */
static const struct check_config defaults = {
	.kind = CHECK_TCP, .interval_ms = 500, .timeout_ms = SECOND_MS, .rise = 2, .fall = 2
};

static int read_path(struct reader *reader, const struct field *field, const struct node *value,
		     void *target)
{
	if (read_name(reader, field, value, target))
		return -EINVAL;
	if (*value->text != '/')
		return refuse(reader, value, "%s is \"%s\"; it must be a path such as /healthz",
			      field->name, value->text);
	return 0;
}

static int read_host(struct reader *reader, const struct field *field, const struct node *value,
		     void *target)
{
	CURLU *parsed;
	char *url;
	bool valid;

	if (read_name(reader, field, value, target))
		return -EINVAL;
	parsed = must_have(curl_url());
	url = format_text("http://%s", value->text);
	valid = !strpbrk(value->text, "/?#@") && !curl_url_set(parsed, CURLUPART_URL, url, 0);
	curl_url_cleanup(parsed);
	free(url);
	return valid ? 0
		     : refuse(reader, value,
			      "host is \"%s\"; it must be a name such as example.com or example.com:8080",
			      value->text);
}

#define AT(member) .offset = offsetof(struct check_config, member)

static const struct field fields[] = {
	{ "http", read_path, AT(path) },
	{ "host", read_host, AT(host) },
	{ "status", read_number, AT(status), 200, 599 },
	{ "port", read_number, AT(port), 1, 65535 },
	{ "interval", read_duration, AT(interval_ms), 10, HOUR_MS },
	{ "timeout", read_duration, AT(timeout_ms), 10, MINUTE_MS },
	{ "rise", read_number, AT(rise), 1, 100 },
	{ "fall", read_number, AT(fall), 1, 100 },
	{ 0 },
};

static int read_settings(struct reader *reader, const struct node *node, struct check_config *check)
{
	if (node->kind == NODE_SCALAR && !strcasecmp(node->text, "tcp"))
		return 0;
	if (node->kind == NODE_SCALAR && !strcasecmp(node->text, "none")) {
		check->kind = CHECK_NONE;
		return 0;
	}
	if (node->kind != NODE_MAPPING)
		return refuse(reader, node,
			      "check must be tcp, none, or settings such as { http: /healthz }");
	if (read_mapping(reader, node, "a check", fields, check))
		return -EINVAL;
	if (check->path)
		check->kind = CHECK_HTTP;
	else if (check->host || check->status)
		return refuse(reader, node,
			      "host and status belong to an HTTP check; add http: PATH");
	return 0;
}

int read_check(struct reader *reader, const struct node *mapping, struct service_config *service)
{
	const struct node *node = node_find(mapping, "check");
	struct check_config *check = &service->check;

	*check = defaults;
	if (node && read_settings(reader, node, check))
		return -EINVAL;
	FOR_EACH(listener, service->listeners, service->listener_count)
		if (!check->port && listener->protocol == IPPROTO_TCP)
			check->port = listener->endpoint.port;
	if (check->kind != CHECK_NONE && !check->port)
		return refuse(
			reader, node ?: mapping,
			"there is no TCP port to check; write \"check: { port: N }\" or \"check: none\"");
	return 0;
}
