#include "base/json.h"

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
