#include "base/json.h"

#include "base/file.h"
#include "base/text.h"

void json_release(json_t **value)
{
	json_decref(*value);
	*value = NULL;
}

void json_set_text(json_t *object, const char *name, const char *text)
{
	if (!text)
		return;
	json_t *value = json_string(text);
	if (!value) {
		AUTO_FREE char *escaped = text_escape(text);

		value = json_string(escaped);
	}
	json_object_set_new(object, name, value);
}

const char *json_text(const json_t *object, const char *name)
{
	const char *text = json_string_value(json_object_get(object, name));

	return text ? text : "";
}

long long json_int(const json_t *object, const char *name)
{
	return json_integer_value(json_object_get(object, name));
}

json_t *json_from_strv(const struct strv *texts)
{
	json_t *array = json_array();

	STRV_EACH(text, texts)
		json_array_append_new(array, json_string(text));
	return array;
}

json_t *json_read_exact(const char *path, size_t max)
{
	AUTO_BUF struct buf text = { 0 };

	if (file_read_exact(&text, path, max, IGNORE_ERROR) < 0)
		return NULL;
	return json_loadb(buf_str(&text), text.len, 0, NULL);
}

void json_add_line(struct buf *text, const json_t *value, size_t flags)
{
	AUTO_FREE char *line = json_dumps(value, flags);

	buf_addf(text, "%s\n", line ? line : "{}");
}
