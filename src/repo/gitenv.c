#include "repo/gitenv.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"

#define MAX_PAIRS 100000
#define BLANKS " \t\r\n"

/* Only a subsection keeps its case. */
static void add(struct gitconfig *config, const char *spelt, const char *value)
{
	AUTO_FREE char *key = xstrdup(spelt);
	char *first_dot = key ? strchr(key, '.') : NULL;

	if (!first_dot || !value)
		return;
	text_lower(strrchr(key, '.'));
	*first_dot = '\0';
	text_lower(key);
	*first_dot = '.';
	gitconfig_add(config, key, value);
}

/* Takes a word in single quotes, between which a backslash may bring in ' or !. */
static bool take_word(struct buf *word, const char **at)
{
	for (const char *end; **at == '\'' && (end = strchr(*at + 1, '\''));) {
		buf_add(word, *at + 1, (size_t)(end - *at - 1));
		*at = end + 1;
		if (!text_after(*at, "\\''") && !text_after(*at, "\\!'"))
			return true;
		buf_addc(word, end[2]);
		*at += 2;
	}
	return false;
}

/* Each is 'KEY'='VALUE', 'KEY'= or the older 'KEY=VALUE' or 'KEY'. */
static bool take_parameter(struct gitconfig *config, const char **at)
{
	AUTO_BUF struct buf key = { 0 }, quoted = { 0 };
	const char *value = "true";

	if (!take_word(&key, at) || !key.len)
		return false;
	char *equals = strchr(key.data, '=');
	if (**at == '=') {
		if (*++*at == '\'')
			value = take_word(&quoted, at) ? buf_str(&quoted) : NULL;
	} else if (equals) {
		*equals = '\0';
		value = equals + 1;
	}
	add(config, text_trim(key.data), value);
	return value && strchr(BLANKS, **at);
}

int gitenv_read(struct gitconfig *config, struct error *err)
{
	const char *count = env_value("GIT_CONFIG_COUNT"), *at = env_value("GIT_CONFIG_PARAMETERS");

	for (long long i = 0; count && i < text_number(count, MAX_PAIRS); i++) {
		AUTO_FREE char *key = xasprintf("GIT_CONFIG_KEY_%lld", i);
		AUTO_FREE char *value = xasprintf("GIT_CONFIG_VALUE_%lld", i);

		add(config, getenv(key), getenv(value));
	}
	for (; at && *at; at += strspn(at, BLANKS)) {
		if (take_parameter(config, &at))
			continue;
		error_set(err, "GIT_CONFIG_PARAMETERS is not in the form that git writes");
		return error_hint(err, "unset it, or quote each setting as 'KEY'='VALUE'");
	}
	return 0;
}
