#include "policy/secret.h"

#include <string.h>

#include "base/strv.h"
#include "base/text.h"

bool secret_name(const char *name)
{
	static const char *const endings[] = { "token",	     "secret",	   "secrets", "password",
					       "passwd",     "apikey",	   "pwd",     "passphrase",
					       "credential", "credentials" };
	AUTO_FREE char *lower = text_lower(xstrdup(name));
	AUTO_STRV struct strv words = { 0 };

	/* git's own GIT_CONFIG_KEY_n must stay beside GIT_CONFIG_COUNT. */
	if (text_among(lower, "pwd oldpwd") || text_after(lower, "git_config_key_"))
		return false;
	strv_split(&words, lower, "_-.:/");
	STRV_EACH(word, &words) {
		if (text_among(word, "key keys pass pat auth authorization dsn cookie jwt bearer "
				     "creds webhook"))
			return true;
		for (size_t i = 0; i < ARRAY_LEN(endings); i++)
			if (text_ends(word, endings[i]))
				return true;
	}
	return false;
}
