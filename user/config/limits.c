/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* Limits, and the rate at which a shard counts as hot. */
#include <math.h>
#include <string.h>

#include "base/memory.h"
#include "config/sections.h"

enum {
	BITS_PER_SECOND_MIN = 8000
};
#define RATE_MAX 1e9
#define BITS_PER_SECOND_MAX 4e11

const char *const measure_names[] = { "pps", "bps", "cps" };

static bool parse_rate(const char *text, double *rate)
{
	static const char prefixes[] = "kKMG";
	static const double factors[] = { 1e3, 1e3, 1e6, 1e9 };
	size_t digits = strspn(text, "0123456789.");
	const char *prefix = text[digits] ? strchr(prefixes, text[digits]) : NULL;
	char *end;

	*rate = strtod(text, &end) * (prefix ? factors[prefix - prefixes] : 1);
	/* In much of the world 1.500 is fifteen hundred. */
	return digits && end == text + digits && !end[prefix != NULL] &&
	       (prefix || !memchr(text, '.', digits) || !strcmp(end - 2, ".0"));
}

int read_rate(struct reader *reader, const struct field *field, const struct node *value,
	      void *target)
{
	bool is_bits = !strcmp(field->name, measure_names[MEASURE_BYTES]);
	double rate, least = is_bits ? BITS_PER_SECOND_MIN : 1,
		     most = is_bits ? BITS_PER_SECOND_MAX : RATE_MAX;

	if (expect_scalar(reader, field->name, value))
		return -EINVAL;
	if (!field->required && !strcasecmp(value->text, "none"))
		*(__u64 *)target = UNLIMITED;
	else if (parse_rate(value->text, &rate) && rate >= least && rate <= most)
		*(__u64 *)target = llround(rate);
	else
		return refuse(
			reader, value,
			"%s is \"%s\"; it must be a rate from %.0f to %.0fG, such as 50000 or 1.5M",
			field->name, value->text, least, most / 1e9);
	return 0;
}

int read_limit(struct reader *reader, const struct field *field, const struct node *value,
	       void *target)
{
	struct field fields[MEASURES + 1] = { 0 };
	struct rates *rates = target;

	for (int measure = 0; measure < MEASURES; measure++)
		fields[measure] = (struct field){ measure_names[measure], read_rate,
						  measure * sizeof(*rates->per_second) };
	if (value->kind != NODE_SCALAR)
		return read_mapping(reader, value, "limit", fields, rates);
	if (strcasecmp(value->text, "none") != 0)
		return refuse(reader, value,
			      "limit is \"%s\"; it must be none, or rates such as { pps: 50k }",
			      value->text);
	*rates = (struct rates){ { UNLIMITED, UNLIMITED, UNLIMITED } };
	return 0;
}

int read_hot(struct reader *reader, const struct node *mapping, struct service_config *service)
{
	static const struct field fields[] = {
		{ "above", read_rate, offsetof(struct hot_config, above_pps),
		  .required = "the packets per second for each member" },
		{ "max_shard_size", read_number, offsetof(struct hot_config, max_shard_size), 2,
		  SHARD_SIZE_MAX, .required = "how far a shard may grow" },
		{ 0 },
	};
	const struct node *hot = node_find(mapping, "hot");

	if (!hot)
		return 0;
	if (service->parts & PART(KEY_MEMCACHED))
		return refuse(reader, hot,
			      "a second copy of a memcached key would go stale; remove hot");
	if (service_has_groups(service))
		return refuse(reader, hot,
			      "each group is a whole shard, and cannot grow; remove hot");
	if (read_mapping(reader, hot, "hot", fields, &service->hot))
		return -EINVAL;
	if (service->hot.max_shard_size <= service->shard_size)
		return refuse(reader, node_find(hot, "max_shard_size"),
			      "max_shard_size is %u; it must be more than shard_size, which is %u",
			      service->hot.max_shard_size, service->shard_size);
	return 0;
}
