#include "monitor/secrets.h"

#include <fnmatch.h>
#include <string.h>

#include "base/path.h"
#include "base/text.h"
#include "ipc/orders.h"
#include "policy/seed/registry_urls.h"
#include "repo/reader.h"
#include "verdict/secret.h"

static void add_secret(struct secrets *secrets, const char *name, const char *value,
		       const char *file, bool is_placeholder)
{
	if (strlen(value) < SECRET_MIN_LEN)
		return;
	if (secrets->len == SECRETS_MAX) {
		strv_add_new(&secrets->omissions,
			     "requests are searched for the first 4096 secrets "
			     "only; remove some from the .env files");
		return;
	}
	for (size_t i = 0; i < secrets->len; i++)
		if (!strcmp(secrets->items[i].value, value) &&
		    !strcmp(secrets->items[i].name, name))
			return;

	AUTO_FREE char *kind =
		file ? xasprintf("the value of %.64s in %.64s", name, path_base(file))
		     : xasprintf("the value of $%.64s", name);
	*ARRAY_PUSH(secrets->items, secrets->len) =
		(struct secret){ xstrdup(name), xstrdup(value), text_escape(kind), xstrdup(file),
				 is_placeholder };
}

void secrets_collect(struct secrets *secrets, const struct project *project,
		     const struct settings *settings)
{
	AUTO_STRV struct strv env = { 0 }, found = { 0 };

	SETTINGS_EACH(credential, settings, KEY_CREDENTIAL) {
		const char *name = credential->parts->variable;

		if (env_value(name))
			add_secret(secrets, name, env_value(name), NULL, false);
	}
	/* Before the environment, to which direnv may have exported a placeholder. */
	reader_read_env_files(&project->repo, &found, &secrets->omissions);
	for (size_t i = 0; i + ENV_FIELDS <= found.len; i += ENV_FIELDS) {
		char **entry = found.items + i;

		add_secret(secrets, entry[ENV_NAME], entry[ENV_VALUE], entry[ENV_FILE],
			   *entry[ENV_IS_PLACEHOLDER]);
	}
	env_copy_own(&env);
	STRV_EACH(variable, &env) {
		AUTO_FREE char *name = xstrndup(variable, strcspn(variable, "="));
		const char *value = strchr(variable, '=');
		AUTO_FREE char *secret = value ? secret_in_variable(name, value + 1) : NULL;

		if (secret)
			add_secret(secrets, name, secret, NULL, false);
	}
}

bool secrets_is_agents(const struct preset *agent, const char *name)
{
	if (!agent)
		return false;
	SETTINGS_EACH(setting, &agent->settings, KEY_ANY)
		if ((setting->key == KEY_PASS && !fnmatch(setting->value, name, 0)) ||
		    (setting->key == KEY_PROVIDER && !strcmp(setting->parts->variable, name)))
			return true;
	return false;
}

void secrets_add_agent_hosts(struct strv *patterns, const struct project *project,
			     const struct settings *settings)
{
	AUTO_SETTINGS struct settings hosts = { 0 };

	if (!project->agent)
		return;
	registry_urls_from_user(&hosts, project, project->agent,
				settings_is(settings, KEY_STATE, "project"));
	settings_copy_all(&hosts, &project->agent->settings);
	SETTINGS_EACH(host, &hosts, KEY_ALLOW)
		strv_add(patterns, host->value);
	SETTINGS_EACH(provider, &hosts, KEY_PROVIDER)
		if (env_value(provider->parts->variable))
			strv_add_all(patterns, strv_items(&provider->parts->words));
}
