#include "policy/config/keys.h"

#include <strings.h>

#include "base/strv.h"
#include "base/text.h"

/* Offers the nearest of the names, or else all of them. */
static int suggest(struct error *err, const char *word, const struct strv *names)
{
	STRV_EACH(name, names)
		if (text_resembles(word, name))
			return error_hint(err, "did you mean '%s'?", name);
	AUTO_FREE char *all = strv_join(names, ", ");
	return error_hint(err, "the choices are: %s", all);
}

int keys_check_section(const char *section, struct error *err)
{
	AUTO_STRV struct strv sections = { 0 };

	for (int id = 0; id < KEY_COUNT; id++)
		if (!strcasecmp(keys[id].section, section))
			return 0;
	for (int id = 0; id < KEY_COUNT; id++)
		if (keys[id].scope != SCOPE_PRESET)
			strv_add_new(&sections, keys[id].section);
	error_set(err, "unknown section [%s]", section);
	return suggest(err, section, &sections);
}

int keys_find(const char *section, const char *name, struct error *err)
{
	AUTO_STRV struct strv names = { 0 };
	int elsewhere = -1;

	if (!strcasecmp(section, keys[KEY_CREDENTIAL].section))
		return KEY_CREDENTIAL;
	for (int id = 0; id < KEY_COUNT; id++) {
		if ((*keys[id].name ^ *name) & ~0x20 || strcasecmp(keys[id].name, name) != 0)
			continue;
		if (!strcasecmp(keys[id].section, section))
			return id;
		if (keys[id].scope <= SCOPE_USER)
			elsewhere = id;
	}
	if (*section)
		error_set(err, "unknown key '%s' in [%s]", name, section);
	else
		error_set(err, "'%s' comes before any section", name);
	if (elsewhere >= 0 || !*section)
		return error_hint(err, "put it below a line that says [%s]",
				  keys[elsewhere < 0 ? KEY_ALLOW : elsewhere].section);
	for (int id = 0; id < KEY_COUNT; id++)
		if (!strcasecmp(keys[id].section, section) && keys[id].scope != SCOPE_INTERNAL)
			strv_add(&names, keys[id].name);
	return suggest(err, name, &names);
}

char *keys_check_value(enum key_id id, const char *value, struct error *err)
{
	const struct key *key = &keys[id];
	AUTO_STRV struct strv choices = { 0 };

	if (!key->choices)
		return key->check ? key->check(value, err) : xstrdup(value);
	if (text_among("yes", key->choices) && text_among(value, "true on 1"))
		value = "yes";
	else if (text_among("no", key->choices) && text_among(value, "false off 0 none"))
		value = "no";
	if (text_among(value, key->choices))
		return text_lower(xstrdup(value));
	strv_split(&choices, key->choices, " ");
	error_set(err, "'%s' cannot be '%.200s'", key->name, value);
	suggest(err, value, &choices);
	return NULL;
}

enum key_trust keys_trust(enum key_id id, const char *value)
{
	const struct key *key = &keys[id];

	if (key->restricting && text_among(value, key->restricting))
		return TRUST_RESTRICTION;
	return key->trust;
}
