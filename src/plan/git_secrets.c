#include "plan/git_secrets.h"

#include <string.h>

#include "base/text.h"

#define NAME_CHARS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"

/* The first word of a shell command, less its quotes, and with its plain variables expanded. */
static char *shell_word(const char *at)
{
	struct buf word = { 0 };

	for (char quote = 0; *at && (quote || !strchr(" \t;&|", *at)); at++) {
		if (quote ? *at == quote : *at == '"' || *at == '\'') {
			quote = (char)(quote ? 0 : *at);
		} else if (*at == '$' && quote != '\'') {
			size_t braced = at[1] == '{', len = strspn(at + 1 + braced, NAME_CHARS);
			AUTO_FREE char *name = xstrndup(at + 1 + braced, len);

			buf_adds(&word, env_value(name) ? env_value(name) : "");
			at += braced + len;
			at += braced && at[1] == '}';
		} else {
			at += *at == '\\' && !quote && at[1];
			buf_addc(&word, *at);
		}
	}
	return buf_detach(&word);
}

/* As in "store --file X", "store --file=X" and "!git credential-store --file X". */
static char *store_file(const char *helper)
{
	const char *store = strstr(helper, "store "),
		   *option = store ? strstr(store, " --file") : NULL;

	if (!option)
		return NULL;
	option += strlen(" --file");
	return shell_word(option + strspn(option, " \t="));
}

static char *secret_file(const struct gitconfig *config, const struct gitconfig_entry *entry)
{
	const char *name = strrchr(entry->key, '.');

	if (entry->local || !name)
		return NULL;
	if (text_after(entry->key, "credential.") && !strcmp(name, ".helper"))
		return store_file(entry->value);
	if (!text_after(entry->key, "http."))
		return NULL;
	if (text_among(name, ".cookiefile .sslkey .proxysslkey"))
		return xstrdup(entry->value);
	if (!text_among(name, ".sslcert .proxysslcert"))
		return NULL;
	/* Without a key of its own, a client certificate's file holds the key too. */
	AUTO_FREE char *key =
		xasprintf("%.*skey", (int)(strlen(entry->key) - strlen("cert")), entry->key);
	return gitconfig_get_users(config, key) ? NULL : xstrdup(entry->value);
}

void git_secrets_list(struct strv *files, const struct repo *repo)
{
	const struct gitconfig *configs[] = { &repo->config, &repo->dormant };

	for (size_t i = 0; i < ARRAY_LEN(configs); i++)
		GITCONFIG_EACH(entry, configs[i]) {
			AUTO_FREE char *file = secret_file(configs[i], entry);

			if (file)
				strv_add_new(files, file);
		}
}
