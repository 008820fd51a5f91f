#include "monitor/git_credential.h"

#include <string.h>

#include "base/os.h"
#include "base/program.h"
#include "base/text.h"

bool credential_is_one_line(const char *text)
{
	for (; *text; text++)
		if ((unsigned char)*text < ' ' || *text == '\x7f')
			return false;
	return true;
}

static void set_config(struct strv *env, size_t *count, const char *key, const char *value)
{
	AUTO_FREE char *key_name = xasprintf("GIT_CONFIG_KEY_%zu", *count);
	AUTO_FREE char *value_name = xasprintf("GIT_CONFIG_VALUE_%zu", *count);
	AUTO_FREE char *total = xasprintf("%zu", ++*count);

	env_set(env, key_name, key);
	env_set(env, value_name, value);
	env_set(env, "GIT_CONFIG_COUNT", total);
}

/*
 * From "/", git matches no includeIf, so it is handed the user's settings as they hold in the
 * checkout. Apple's git has a helper in a file of its own, which emptying the list would lose.
 */
static int pass_config(struct strv *env, const struct project *project, struct error *err)
{
	size_t count = 0;
	bool emptied = os_is_macos;

	GITCONFIG_EACH(entry, &project->repo.config) {
		if (entry->local || !text_after(entry->key, "credential."))
			continue;
		if (text_ends(entry->key, ".helper")) {
			if (program_check_shell(entry->value + (*entry->value == '!'),
						project->repo.home, &project->writable.roots,
						err) < 0)
				return error_at(err, "your credential helper");
			if (!emptied)
				set_config(env, &count, "credential.helper", "");
			emptied = true;
		}
		set_config(env, &count, entry->key, entry->value);
	}
	set_config(env, &count, "credential.interactive", "false");
	return 0;
}

int credential_question(struct strv *argv, struct strv *env, struct buf *input,
			const struct project *project, const struct url *url, struct error *err)
{
	AUTO_FREE char *host = url_authority(url->host, url->port);
	AUTO_FREE char *path = text_percent_decode(url->path + strspn(url->path, "/"));

	if (!credential_is_one_line(path) || (url->user && !credential_is_one_line(url->user)))
		return error_set(err, "the remote's URL holds a control character");
	const char *git = project_tool(project, "git");
	if (!git)
		return error_set(err, "cannot find git outside the checkout");
	strv_add(argv, git);
	strv_add_all(argv, (const char *[]){ "credential", "fill", NULL });

	strv_add_all(env, strv_items(&project->tool_env));
	env_set(env, "GIT_TERMINAL_PROMPT", "0");
	env_set(env, "GIT_ASKPASS", "");
	env_set(env, "GCM_INTERACTIVE", "never");

	/* Helpers file a credential under the URL as git spells it. */
	if (!url->has_port)
		*strrchr(host, ':') = '\0';
	buf_addf(input, "capability[]=authtype\nprotocol=%s\nhost=%s\npath=%.*s\n", url->scheme,
		 host, (int)strlen(path) - text_ends(path, "/"), path);
	if (url->user)
		buf_addf(input, "username=%s\n", url->user);
	return pass_config(env, project, err);
}

char *credential_answer(const char *output)
{
	AUTO_STRV struct strv fields = { 0 };

	for (size_t len; *output; output += len + (output[len] == '\n')) {
		len = strcspn(output, "\n");
		strv_take(&fields, xstrndup(output, len));
	}
	const char *scheme = env_get(&fields, "authtype"), *token = env_get(&fields, "credential");
	const char *user = env_get(&fields, "username"), *password = env_get(&fields, "password");
	if (scheme && token && credential_is_one_line(scheme) && credential_is_one_line(token))
		return xasprintf("%s %s", scheme, token);
	return user && password ? url_basic_auth(user, password) : NULL;
}

char *credential_in_url(const struct lent *lent)
{
	AUTO_URL struct url shown = { 0 };

	/* A user name that was left out of the remote's name is a token. */
	if (lent->url.password || (lent->url.user && url_parse(&shown, lent->name) && !shown.user))
		return url_basic_auth(lent->url.user, lent->url.password);
	return NULL;
}
