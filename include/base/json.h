#pragma once

#include <jansson.h>

#include "base/buf.h"
#include "base/mem.h"
#include "base/strv.h"

#define AUTO_JSON AUTO(json_release)

/* Jansson's loops, declaring their own variables. Any other type of value has nothing to visit. */
#define JSON_EACH(item, array)                                                                     \
	for (size_t item##_at = 0, item##_once = 1; item##_once; item##_once = 0)                  \
		for (json_t * item; (item = json_array_get(array, item##_at)); item##_at++)
#define JSON_MEMBERS_EACH(name, value, object)                                                     \
	for (const char *name, *name##_once = ""; name##_once;)                                    \
		for (json_t * value; name##_once; name##_once = NULL)                              \
			json_object_foreach(object, name, value)

void json_release(json_t **value);

/* Sets a member to text, escaping any bytes that JSON cannot hold. NULL sets nothing. */
void json_set_text(json_t *object, const char *name, const char *text);

/* A member's string, or "" when it has none. */
const char *json_text(const json_t *object, const char *name);

/* A member's integer, or 0 when it has none. */
long long json_int(const json_t *object, const char *name);

/* A new array of the texts. */
json_t *json_from_strv(const struct strv *texts);

/* The value in a file that file_read_exact() can read, or NULL. */
json_t *json_read_exact(const char *path, size_t max);

/* Appends the value, as json_dumps() gives it, and a newline. */
void json_add_line(struct buf *text, const json_t *value, size_t flags);
