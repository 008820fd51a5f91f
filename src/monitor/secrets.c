#include "monitor/secrets.h"

#include <fnmatch.h>
#include <stdio.h>
#include <string.h>

#include "base/path.h"
#include "base/text.h"
#include "ipc/orders.h"
#include "policy/seed/registry_urls.h"
#include "repo/reader.h"
#include "verdict/secret.h"

#define PREFIX "projbox-"
#define RANDOM_MIN_LEN 12
/* A shorter value could not be told from ordinary text. */
#define PLACEHOLDER_MIN_LEN 8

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

static int add_placeholder(struct placeholders *list, const struct setting *setting,
			   struct error *err)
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
		if (add_placeholder(list, setting, err) < 0)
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
