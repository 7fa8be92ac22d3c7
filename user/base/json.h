/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* A member of a JSON object: "", 0 or false where it is missing or of another type. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

static inline const char *text_at(const json_t *object, const char *key)
{
	return json_string_value(json_object_get(object, key)) ?: "";
}

static inline long long integer_at(const json_t *object, const char *key)
{
	return json_integer_value(json_object_get(object, key));
}

static inline double real_at(const json_t *object, const char *key)
{
	return json_number_value(json_object_get(object, key));
}

static inline bool flag_at(const json_t *object, const char *key)
{
	return json_is_true(json_object_get(object, key));
}
