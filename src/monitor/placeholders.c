/* Making the placeholders of [credentials]. The worker swaps them for the real values. */

#include <stdio.h>
#include <string.h>

#include "base/text.h"
#include "monitor/secrets.h"

#define PREFIX "projbox-"
#define RANDOM_MIN_LEN 12
/* A shorter value could not be told from ordinary text. */
#define PLACEHOLDER_MIN_LEN 8

/* One value has one placeholder, whichever variables hold it and whichever hosts take it. */
static char *choose_text(const struct placeholders *list, const char *real)
{
	size_t len = strlen(real);

	for (size_t i = 0; i < list->len; i++)
		if (!strcmp(list->items[i].real, real))
			return xstrdup(list->items[i].text);
	char *text = xcalloc(len + 1, 1);
	size_t prefix_len = len >= strlen(PREFIX) + RANDOM_MIN_LEN ? strlen(PREFIX) : 0;

	snprintf(text, prefix_len + 1, "%s", PREFIX);
	text_random_hex(text + prefix_len, len + 1 - prefix_len);
	return text;
}

static int add(struct placeholders *list, const struct setting *setting, struct error *err)
{
	const char *variable = setting->parts->variable;
	AUTO_FREE char *real = xstrdup(env_value(variable));

	if (!real)
		return 0;
	AUTO_FREE char *escaped = text_escape(text_trim(real));
	if (strlen(real) < PLACEHOLDER_MIN_LEN || strcmp(real, escaped) != 0) {
		error_set(err, "$%s is shorter than %d characters, or holds a control character",
			  variable, PLACEHOLDER_MIN_LEN);
		error_hint(err, "[credentials] is for tokens that travel in a header: correct the "
				"variable, or remove the line");
		return error_at(err, setting->source);
	}
	char *text = choose_text(list, real);
	struct placeholder *item = ARRAY_PUSH(list->items, list->len);

	*item = (struct placeholder){ xstrdup(variable), xstrdup(setting->parts->host),
				      xstrdup(setting->source), mem_take(&real), text };
	return 0;
}

int placeholders_make(struct placeholders *list, const struct policy *policy, struct error *err)
{
	SETTINGS_EACH(setting, &policy->settings, KEY_CREDENTIAL)
		if (add(list, setting, err) < 0)
			return -1;
	return 0;
}

void placeholders_export(const struct placeholders *list, struct strv *env)
{
	for (size_t i = 0; i < list->len; i++) {
		const struct placeholder *item = &list->items[i];

		for (size_t at = 0; at < env->len; at++)
			mem_replace(&env->items[at],
				    text_replace(env->items[at], item->real, item->text));
		env_set(env, item->variable, item->text);
	}
}
