#include "report/withheld.h"

#include <string.h>

#include "base/text.h"
#include "policy/variables.h"
#include "verdict/secret.h"

/* SENTRY_AUTH_TOKEN is named for sentry.io, and GH_TOKEN for api.github.com. */
static bool is_named_for(const struct settings *settings, const char *variable,
			 const struct strv *labels)
{
	AUTO_FREE char *name = text_lower(xstrdup(variable));
	AUTO_STRV struct strv words = { 0 };

	strv_split(&words, name, "_");
	STRV_EACH(word, &words) {
		if (strv_has(labels, word) && !settings_find(settings, KEY_TOKEN_IGNORE, word))
			return true;
		SETTINGS_EACH(alias, settings, KEY_TOKEN_ALIAS)
			if (!strcmp(word, alias->parts->path) && alias->parts->words.len &&
			    strv_has(labels, alias->parts->words.items[0]))
				return true;
	}
	return false;
}

static bool has_placeholder(const struct policy *policy, const char *variable)
{
	SETTINGS_EACH(setting, &policy->settings, KEY_CREDENTIAL)
		if (!strcmp(setting->parts->variable, variable))
			return true;
	return false;
}

char *withheld_token_for(const struct policy *policy, const char *host)
{
	AUTO_STRV struct strv dropped = { 0 };
	AUTO_STRV struct strv labels = { 0 };

	strv_split(&labels, host, ".");
	if (labels.len > 1)
		strv_remove(&labels, labels.len - 1);
	variables_inherit(NULL, &dropped, &policy->settings);
	strv_sort(&dropped);
	STRV_EACH(name, &dropped)
		if (secret_name(name) && env_value(name) &&
		    is_named_for(&policy->settings, name, &labels) &&
		    !has_placeholder(policy, name))
			return xstrdup(name);
	return NULL;
}
