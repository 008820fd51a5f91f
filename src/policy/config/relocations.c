#include "policy/config/relocations.h"

#include <stdlib.h>
#include <string.h>

#include "base/path.h"
#include "base/text.h"

static void add(struct moves *moves, const char *usual, const char *value, const char *rest)
{
	if (*value != '/')
		return;
	struct move move = { xstrdup(usual), xasprintf("%s%s", value, rest) };
	*ARRAY_PUSH(moves->items, moves->len) = move;
}

/* "PATH VARIABLE", "PATH VARIABLE/NAME", or "PATH VARIABLE:" for a list. */
static void add_stated(struct moves *moves, const char *line)
{
	size_t usual_len = strcspn(line, " \t");
	const char *place = line + usual_len + strspn(line + usual_len, " \t");
	AUTO_FREE char *name = xstrndup(place, strcspn(place, "/:"));
	const char *value = env_value(name), *rest = place + strlen(name);
	AUTO_STRV struct strv values = { 0 };

	if (!value)
		return;
	AUTO_FREE char *usual = xstrndup(line, usual_len);
	strv_split(&values, value, *rest == ':' ? ":" : "");
	STRV_EACH(one, &values)
		add(moves, usual, one, rest + (*rest == ':'));
}

static void add_implied(struct moves *moves, const struct settings *preset, const char *assignment)
{
	const char *inside = strchr(assignment, '=') + 1;

	if (*inside != '$' || !strcmp(inside, "${CACHE}"))
		return;
	AUTO_FREE char *name = xstrndup(assignment, strcspn(assignment, "="));
	const char *value = env_value(name);
	if (!value)
		return;
	SETTINGS_EACH(carry, preset, KEY_ANY) {
		AUTO_STRV struct strv words = { 0 };

		if (carry->key < KEY_CARRY || carry->key > KEY_CARRY_REDACTED)
			continue;
		strv_split(&words, carry->value, " \t");
		const char *rest = words.len > 1 ? text_after(words.items[1], inside) : NULL;
		if (rest && (!*rest || *rest == '/'))
			add(moves, words.items[0], value, rest);
	}
}

void relocations_add(struct moves *moves, const struct settings *preset)
{
	SETTINGS_EACH(setting, preset, KEY_ANY) {
		if (setting->key == KEY_MOVED)
			add_stated(moves, setting->value);
		else if (setting->key == KEY_SET || setting->key == KEY_STATE_SET)
			add_implied(moves, preset, setting->value);
	}
}

void relocations_release(struct moves *moves)
{
	for (size_t i = 0; i < moves->len; i++) {
		free(moves->items[i].usual);
		free(moves->items[i].actual);
	}
	free(moves->items);
	*moves = (struct moves){ 0 };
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
