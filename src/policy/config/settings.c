#include "policy/config/settings.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"

const struct setting *settings_next(const struct settings *list, const struct setting *after,
				    enum key_id key)
{
	for (size_t i = after ? (size_t)(after - list->items) + 1 : 0; i < list->len; i++)
		if (key == KEY_ANY || list->items[i].key == key)
			return &list->items[i];
	return NULL;
}

struct setting *settings_take(struct settings *list, enum key_id key, char *value,
			      const char *source, enum layer layer)
{
	struct value_parts *parts = xcalloc(1, sizeof(*parts));
	struct setting *setting = ARRAY_PUSH(list->items, list->len);
	struct buf text = { 0 };

	if (keys[key].split)
		keys[key].split(parts, value);
	buf_adds(&text, key == KEY_CREDENTIAL ? parts->variable : keys[key].name);
	buf_adds(&text, " = ");
	buf_adds(&text, key == KEY_CREDENTIAL ? parts->host : value);
	*setting =
		(struct setting){ key, value, text.data, parts, xstrdup(source), .layer = layer };
	return setting;
}

int settings_add(struct settings *list, enum key_id key, const char *value, const char *source,
		 enum layer layer, struct error *err)
{
	char *checked = keys_check_value(key, value, err);

	if (!checked)
		return -1;
	settings_take(list, key, checked, source, layer);
	return 0;
}

struct setting *settings_copy(struct settings *list, const struct setting *setting)
{
	struct setting copy = *setting;
	struct setting *slot = ARRAY_PUSH(list->items, list->len);

	copy.parts->copies++;
	*slot = copy;
	return slot;
}

void settings_copy_all(struct settings *list, const struct settings *more)
{
	SETTINGS_EACH(setting, more, KEY_ANY)
		settings_copy(list, setting);
}

static void setting_release(const struct setting *setting)
{
	struct value_parts *parts = setting->parts;

	if (parts->copies-- > 0)
		return;
	free(setting->value);
	free(setting->text);
	free(setting->source);
	free(parts->variable);
	free(parts->text);
	free(parts->method);
	free(parts->host);
	free(parts->path);
	free(parts->destination);
	strv_release(&parts->words);
	free(parts);
}

void settings_remove(struct settings *list, size_t index)
{
	setting_release(&list->items[index]);
	memmove(&list->items[index], &list->items[index + 1],
		(--list->len - index) * sizeof(*list->items));
}

void settings_release(struct settings *list)
{
	SETTINGS_EACH(setting, list, KEY_ANY)
		setting_release(setting);
	free(list->items);
	*list = (struct settings){ 0 };
}

const struct setting *settings_last(const struct settings *list, enum key_id key)
{
	for (size_t i = list->len; i-- > 0;)
		if (list->items[i].key == key)
			return &list->items[i];
	return NULL;
}

const struct setting *settings_find(const struct settings *list, enum key_id key, const char *value)
{
	SETTINGS_EACH(setting, list, key)
		if (!strcmp(setting->value, value))
			return setting;
	return NULL;
}

const char *settings_value(const struct settings *list, enum key_id key)
{
	const struct setting *last = settings_last(list, key);

	return last ? last->value : NULL;
}

bool settings_is(const struct settings *list, enum key_id key, const char *choice)
{
	const char *value = settings_value(list, key);
	const char *rest = text_after(keys[key].choices, choice);

	return value ? !strcmp(value, choice) : rest && *rest == ' ';
}
