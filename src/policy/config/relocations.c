#include "policy/config/relocations.h"

#include <string.h>

#include "base/text.h"

static void add(struct moves *moves, const char *usual, const char *value, const char *rest)
{
	if (*value != '/')
		return;
	struct move move = { xstrdup(usual), xasprintf("%s%s", value, rest) };
	*ARRAY_PUSH(moves->items, moves->len) = move;
}

static void add_stated(struct moves *moves, const struct value_parts *moved)
{
	const char *value = env_value(moved->variable);
	AUTO_STRV struct strv values = { 0 };

	strv_split(&values, value ? value : "", moved->is_list ? ":" : "");
	STRV_EACH(one, &values)
		add(moves, moved->path, one, moved->text);
}

static void add_implied(struct moves *moves, const struct settings *preset,
			const struct value_parts *set)
{
	const char *value = env_value(set->variable);

	if (!value || *set->text != '$' || !strcmp(set->text, "${CACHE}"))
		return;
	SETTINGS_EACH(import, preset, KEY_ANY) {
		if (keys[import->key].group != GROUP_IMPORT)
			continue;
		const char *rest = text_after(import->parts->destination, set->text);
		if (rest && (!*rest || *rest == '/'))
			add(moves, import->parts->path, value, rest);
	}
}

void relocations_add(struct moves *moves, const struct settings *preset)
{
	SETTINGS_EACH(setting, preset, KEY_ANY) {
		if (setting->key == KEY_MOVED)
			add_stated(moves, setting->parts);
		else if (setting->key == KEY_SET || setting->key == KEY_STATE_SET)
			add_implied(moves, preset, setting->parts);
		else if ((setting->key == KEY_FALLBACK || setting->key == KEY_PIN) &&
			 env_value(setting->parts->variable))
			add(moves, setting->parts->path, env_value(setting->parts->variable), "");
	}
}

char *move_apply(const struct move *move, const char *usual)
{
	const char *rest = text_after(usual, move->usual);

	return rest && (!*rest || *rest == '/') ? xasprintf("%s%s", move->actual, rest) : NULL;
}

char *relocations_find(const struct moves *moves, const char *usual)
{
	size_t longest = 0;
	char *found = NULL;

	for (size_t i = 0; i < moves->len; i++) {
		const struct move *move = &moves->items[i];
		char *path = strlen(move->usual) > longest ? move_apply(move, usual) : NULL;

		if (path) {
			mem_replace(&found, path);
			longest = strlen(move->usual);
		}
	}
	return found;
}
