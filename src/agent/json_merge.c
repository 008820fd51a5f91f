#include "agent/json_merge.h"

void json_merge_changes(json_t *inside, json_t *before, json_t *now)
{
	const char *name;
	json_t *value;

	json_object_foreach(before, name, value) {
		if (!json_object_get(now, name))
			json_object_del(inside, name);
	}
	json_object_foreach(now, name, value) {
		json_t *own = json_object_get(inside, name), *old = json_object_get(before, name);

		if (json_is_object(own) && json_is_object(value))
			json_merge_changes(own, old, value);
		else if (!own || !json_equal(old, value))
			json_object_set_new(inside, name, json_deep_copy(value));
	}
}
