#include "proxy/inspect/secret_hosts.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "policy/seed/registry_urls.h"

static void collect_agent_hosts(struct secret_hosts *owners)
{
	const struct project *project = owners->config->project;
	const struct settings *settings = &owners->config->judge->policy->settings;
	AUTO_SETTINGS struct settings hosts = { 0 };
	struct error ignored;

	registry_urls_from_user(&hosts, project, project->agent,
				settings_is(settings, KEY_STATE, "project"));
	settings_copy_all(&hosts, &project->agent->settings);
	SETTINGS_EACH(host, &hosts, KEY_ALLOW)
		ruleset_add(&owners->agent_hosts, host->value, "", "", 0, &ignored);
	SETTINGS_EACH(provider, &hosts, KEY_PROVIDER) {
		AUTO_STRV struct strv words = { 0 };

		strv_split(&words, provider->value, " \t,");
		for (size_t i = 1; i < words.len && env_value(words.items[0]); i++)
			ruleset_add(&owners->agent_hosts, words.items[i], "", "", 0, &ignored);
	}
}

void secret_hosts_init(struct secret_hosts *owners, const struct proxy_config *config)
{
	*owners = (struct secret_hosts){ .config = config };
	if (config->project->agent)
		collect_agent_hosts(owners);
	ruleset_index(&owners->agent_hosts);
}

void secret_hosts_release(struct secret_hosts *owners)
{
	ruleset_release(&owners->agent_hosts);
}

static bool is_registry(const struct policy *policy, const struct target *target)
{
	AUTO_FREE char *pattern = target_as_pattern(target);
	const struct setting *allow = settings_find(&policy->settings, KEY_ALLOW, pattern);

	return allow && allow->is_registry;
}

static bool is_forge(const struct policy *policy, const struct target *target)
{
	for (size_t i = 0; i < policy->lent_count; i++)
		if (policy->lent[i].may_push && !strcmp(policy->lent[i].target.host, target->host))
			return true;
	return false;
}

/* Forges, registries and model APIs are also run under names that only this project knows. */
bool secret_hosts_has_shape(const struct secret_hosts *owners, const struct target *target,
			    const struct secret_shape *shape)
{
	const struct policy *policy = owners->config->judge->policy;

	return secret_is_for(shape, target->host) ||
	       (shape->service == SERVICE_FORGE && is_forge(policy, target)) ||
	       (shape->service == SERVICE_REGISTRY && is_registry(policy, target)) ||
	       (shape->service == SERVICE_MODEL && ruleset_match(&owners->agent_hosts, target));
}

static bool is_agents_variable(const struct preset *agent, const char *name)
{
	SETTINGS_EACH(setting, &agent->settings, KEY_ANY) {
		AUTO_FREE char *word = xstrndup(setting->value, strcspn(setting->value, " \t,"));

		if ((setting->key == KEY_PASS || setting->key == KEY_PROVIDER) &&
		    !fnmatch(word, name, 0))
			return true;
	}
	return false;
}

static bool is_credential_for(const struct policy *policy, const char *name,
			      const struct target *target)
{
	AUTO_FREE char *prefix = xasprintf("%s=", name);
	AUTO(ruleset_release) struct ruleset hosts = { .reach = REACH_INSPECT };
	struct error ignored;

	SETTINGS_EACH(credential, &policy->settings, KEY_CREDENTIAL)
		if (text_after(credential->value, prefix))
			ruleset_add(&hosts, text_after(credential->value, prefix), "", "", 0,
				    &ignored);
	ruleset_index(&hosts);
	return ruleset_match(&hosts, target);
}

bool secret_hosts_has_secret(const struct secret_hosts *owners, const struct target *target,
			     const struct known_secret *secret)
{
	size_t at = 0;
	const struct secret_shape *shape =
		secret_find(secret->value, strlen(secret->value), &at, true);

	return (shape && secret_hosts_has_shape(owners, target, shape)) ||
	       is_credential_for(owners->config->judge->policy, secret->name, target) ||
	       (ruleset_match(&owners->agent_hosts, target) &&
		is_agents_variable(owners->config->project->agent, secret->name));
}
