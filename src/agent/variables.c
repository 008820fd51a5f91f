#include "agent/variables.h"

#include <fnmatch.h>
#include <string.h>

#include "base/text.h"
#include "base/url.h"
#include "verdict/secret.h"

static bool is_listed(const struct settings *list, enum key_id key, const char *name)
{
	SETTINGS_EACH(setting, list, key)
		if (fnmatch(setting->value, name, 0) == 0)
			return true;
	return false;
}

/* The entry as the command gets it, which the caller frees, or NULL. */
static char *filter(const struct settings *list, const char *name, const char *entry)
{
	const char *value = entry + strlen(name) + (entry[strlen(name)] == '=');
	AUTO_FREE char *redacted = url_redact(entry);
	bool is_socket = text_ends(name, "_SOCK") || text_ends(name, "_SOCKET") ||
			 text_after(value, "unix:");

	if (is_listed(list, KEY_PASS, name))
		return xstrdup(entry);
	if (secret_name(name) || secret_value(value) || is_socket ||
	    is_listed(list, KEY_DROP, name))
		return NULL;
	/* Without its registry's address, a tool would turn to the public one. */
	if (strcmp(redacted, entry) != 0 && !is_listed(list, KEY_URL_ENV, name))
		return NULL;
	return mem_take(&redacted);
}

void variables_inherit(struct strv *kept, struct strv *dropped, const struct settings *list)
{
	AUTO_STRV struct strv own = { 0 };

	env_copy_own(&own);
	STRV_EACH(entry, &own) {
		AUTO_FREE char *name = xstrndup(entry, strcspn(entry, "="));
		AUTO_FREE char *filtered = filter(list, name, entry);

		if (filtered && kept)
			strv_add(kept, filtered);
		else if (!filtered && dropped)
			strv_take(dropped, text_escape(name));
	}
}

json_t *variables_dropped(const struct settings *list)
{
	AUTO_STRV struct strv names = { 0 };
	json_t *array = json_array();

	variables_inherit(NULL, &names, list);
	strv_sort(&names);
	STRV_EACH(name, &names)
		json_array_append_new(array, json_string(name));
	return array;
}
