#include "base/json_pick.h"

#include <string.h>

#define MAX_MEMBER_BYTES (16 << 20)

void json_pick_want(json_t *wanted, const struct strv *names)
{
	for (size_t i = 0; i + 1 < names->len; i++) {
		if (!json_object_get(wanted, names->items[i]))
			json_object_set_new(wanted, names->items[i], json_object());
		wanted = json_object_get(wanted, names->items[i]);
	}
	if (names->len)
		json_object_set_new(wanted, names->items[names->len - 1], json_true());
}

/* Each of these returns what follows the thing that it skips, or NULL if that does not end. */

static char *skip_space(char *at)
{
	for (;;) {
		at += strspn(at, " \t\r\n");
		if (at[0] != '/' || (at[1] != '/' && at[1] != '*'))
			return at;
		char *close = at[1] == '*' ? strstr(at + 2, "*/") : NULL;
		if (at[1] == '*' && !close)
			return at;
		memset(at, ' ', close ? (size_t)(close + 2 - at) : strcspn(at, "\r\n"));
	}
}

static char *skip_string(char *at)
{
	for (at++; *(at += strcspn(at, "\"\\")) == '\\' && at[1];)
		at += 2;
	return *at == '"' ? at + 1 : NULL;
}

void json_blank_comments(char *at)
{
	while (at && *(at = skip_space(at + strcspn(at, "\"/"))))
		at = *at == '"' ? skip_string(at) : at + 1;
}

static char *skip_value(char *at)
{
	size_t depth = 0;

	if (!strchr("\"{[", *at))
		return at + strcspn(at, ",}]/ \t\r\n");
	do {
		if (!*at)
			return NULL;
		depth += *at == '{' || *at == '[';
		depth -= *at == '}' || *at == ']';
		at = *at == '"' ? skip_string(at) : at + 1;
		if (at && depth)
			at = skip_space(at + strcspn(at, "\"{}[]/"));
	} while (at && depth);
	return at;
}

static json_t *parse(const char *start, const char *end)
{
	if (end - start > MAX_MEMBER_BYTES)
		return NULL;
	return json_loadb(start, (size_t)(end - start), JSON_DECODE_ANY, NULL);
}

/* It recurses no deeper than `wanted` is. */
static char *pick_object(json_t *picked, char *at, const json_t *wanted)
{
	for (at = skip_space(at + 1); *at != '}';) {
		char *end = *at == '"' ? skip_string(at) : NULL;
		AUTO_JSON json_t *key = end ? parse(at, end) : NULL;
		const char *name = json_string_value(key);
		const json_t *want = name ? json_object_get(wanted, name) : NULL;

		if (!end || *(at = skip_space(end)) != ':')
			return NULL;
		at = skip_space(at + 1);
		if (json_is_object(want) && *at == '{') {
			AUTO_JSON json_t *inner = json_object();

			end = pick_object(inner, at, want);
			if (json_object_size(inner))
				json_object_set(picked, name, inner);
		} else if ((end = skip_value(at)) && json_is_true(want) &&
			   json_object_set_new(picked, name, parse(at, end)) < 0) {
			return NULL;
		}
		if (!end || (*(at = skip_space(end)) != ',' && *at != '}'))
			return NULL;
		at = skip_space(at + (*at == ','));
	}
	return at + 1;
}

json_t *json_pick(struct buf *text, const json_t *wanted)
{
	AUTO_JSON json_t *picked = json_object();
	char *at = text->len ? skip_space(text->data) : NULL;

	if (!at || *at != '{' || !(at = pick_object(picked, at, wanted)) || *skip_space(at))
		return NULL;
	return json_incref(picked);
}
