#include "policy/variables.h"

#include <fnmatch.h>
#include <string.h>

#include "base/text.h"
#include "base/url.h"
#include "verdict/secret.h"

static const struct setting *listing(const struct settings *list, enum key_id key, const char *name)
{
	SETTINGS_EACH(setting, list, key)
		if (fnmatch(setting->value, name, 0) == 0)
			return setting;
	return NULL;
}

/* A list of options, such as JAVA_OPTS, loses only those that hold a secret. */
static char *redact(const char *value)
{
	AUTO_FREE char *plain = url_redact(value);
	AUTO_STRV struct strv kept = { 0 };

	for (char *rest = plain, *word; (word = strsep(&rest, " "));) {
		AUTO_FREE char *secret = *word == '-' ? secret_assigned(word) : NULL;

		/* With a quote or an escape, the secret may go on in the next word. */
		if (!secret || strpbrk(word, "\"'\\"))
			strv_add(&kept, word);
	}
	return strv_join(&kept, " ");
}

struct variable_verdict variables_decide(const struct settings *list, const char *name,
					 const char *value)
{
	const struct setting *line = listing(list, KEY_PASS, name);

	if (line)
		return (struct variable_verdict){ VARIABLE_KEPT, NULL, line };
	if (text_ends(name, "_SOCK") || text_ends(name, "_SOCKET") || text_after(value, "unix:"))
		return (struct variable_verdict){ VARIABLE_SOCKET, "it names a socket", NULL };
	if (secret_name(name) && !secret_is_switch(value))
		return (struct variable_verdict){ VARIABLE_DROPPED, "its name suggests a secret",
						  NULL };
	if (secret_value(value))
		return (struct variable_verdict){ VARIABLE_DROPPED, "its value looks like a secret",
						  NULL };
	if ((line = listing(list, KEY_DROP, name)))
		return (struct variable_verdict){ VARIABLE_DROPPED, NULL, line };
	AUTO_FREE char *redacted = redact(value), *without_logins = url_redact(value);
	AUTO_FREE char *left = secret_assigned(redacted);
	if (left)
		return (struct variable_verdict){ VARIABLE_DROPPED,
						  "its value sets a password or key", NULL };
	if (!strcmp(redacted, value))
		return (struct variable_verdict){ VARIABLE_KEPT, "it looks like no secret", NULL };
	if (!strcmp(without_logins, value))
		return (struct variable_verdict){ VARIABLE_REDACTED,
						  "one of its options sets a password or key",
						  NULL };
	/* Without its registry's address, a tool would turn to the public one. */
	return (struct variable_verdict){ listing(list, KEY_URL_ENV, name) ? VARIABLE_REDACTED
									   : VARIABLE_DROPPED,
					  "it holds a URL with a password", NULL };
}

void variables_inherit(struct strv *kept, struct strv *dropped, const struct settings *list)
{
	AUTO_STRV struct strv own = { 0 };

	env_copy_own(&own);
	STRV_EACH(entry, &own) {
		AUTO_FREE char *name = xstrndup(entry, strcspn(entry, "="));
		const char *value = entry + strlen(name) + (entry[strlen(name)] == '=');
		enum variable_fate fate = variables_decide(list, name, value).fate;
		AUTO_FREE char *redacted = fate == VARIABLE_REDACTED ? redact(value) : NULL;

		if (fate <= VARIABLE_REDACTED && kept)
			strv_take(kept,
				  redacted ? xasprintf("%s=%s", name, redacted) : xstrdup(entry));
		/* The sandbox has a runtime directory of its own, so nothing is missing there. */
		else if (fate > VARIABLE_REDACTED && dropped &&
			 strcmp(name, "XDG_RUNTIME_DIR") != 0)
			strv_take(dropped, text_escape(name));
	}
}

json_t *variables_dropped(const struct settings *list)
{
	AUTO_STRV struct strv names = { 0 };

	variables_inherit(NULL, &names, list);
	strv_sort(&names);
	return json_from_strv(&names);
}

static bool has_placeholder(const struct settings *list, const char *pattern)
{
	SETTINGS_EACH(line, list, KEY_CREDENTIAL)
		if (fnmatch(pattern, line->parts->variable, 0) == 0)
			return true;
	return false;
}

void variables_spare(struct redact_options *options, const struct settings *list)
{
	variables_inherit(&options->variables, NULL, list);
	SETTINGS_EACH(line, list, KEY_ANY)
		if (line->key == KEY_SET ||
		    (line->key == KEY_CREDENTIAL && env_value(line->parts->variable)))
			env_set(&options->variables, line->parts->variable, "");
	SETTINGS_EACH(line, list, KEY_ANY) {
		const char *name = line->key == KEY_PASS       ? line->value
				   : line->key == KEY_PROVIDER ? line->parts->variable
							       : NULL;

		/* The real value must not come back in place of a placeholder. */
		if (name && !has_placeholder(list, name))
			strv_take(&options->spared, xasprintf("/%s", name));
	}
}
