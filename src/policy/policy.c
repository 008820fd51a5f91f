#include "policy/policy.h"

#include <stdlib.h>
#include <string.h>

#include "base/net.h"
#include "base/path.h"
#include "policy/clone.h"
#include "policy/config/parse.h"
#include "policy/seed/seed.h"
#include "policy/siblings.h"

#define CLIENT_ID_VARIABLE "LAUNCHDARKLY_CLIENT_ID"

/*
 * Every toolchain's caches and hidden files apply everywhere, since `npx` is run in projects of
 * any language; only its hosts wait for a marker. Every agent's files are hidden and watched.
 */
static void add_preset(struct settings *list, const struct preset *preset)
{
	bool is_agent = preset_is(preset, "agent"), is_toolchain = preset_is(preset, "toolchain");

	SETTINGS_EACH(setting, &preset->settings, KEY_ANY) {
		enum key_id key = setting->key;

		if (is_agent && key != KEY_WATCH && key != KEY_HIDE)
			continue;
		if (!is_toolchain || key != KEY_ALLOW)
			settings_copy(list, setting);
	}
}

struct loader {
	struct policy *policy;
	const struct project *project;
	const struct policy *previous; /* or NULL, when any fault is fatal */
	struct error problem;	       /* of a file whose previous lines stand in */
	struct settings approval;
};

static int add_users_file(struct loader *loader, const char *path, enum layer layer,
			  struct error *err)
{
	AUTO_FREE char *name = path_pretty(path, loader->project->repo.home);
	AUTO_SETTINGS struct settings lines = { 0 };

	if (parse_policy_file(&lines, path, name, layer, err) == 0) {
		settings_copy_all(&loader->policy->settings, &lines);
		return 0;
	}
	if (!loader->previous)
		return -1;
	loader->problem = *err;
	SETTINGS_EACH(setting, &loader->previous->settings, KEY_ANY)
		if (setting->layer == layer)
			settings_copy(&loader->policy->settings, setting);
	return 0;
}

static int add_repository(struct loader *loader, struct error *err)
{
	struct settings *approval = &loader->approval;
	struct policy *policy = loader->policy;

	if (trust_read_proposal(&policy->proposal, loader->project, err) < 0) {
		if (!loader->previous)
			return -1;
		loader->problem = *err;
		settings_release(&policy->proposal);
		settings_copy_all(&policy->proposal, &loader->previous->proposal);
	}
	if (trust_read_approval(approval, loader->project, err) < 0)
		return -1;
	/* --trust lends grants for one run; it never lifts a restriction that was approved. */
	SETTINGS_EACH(setting, &loader->project->trusted, KEY_ANY)
		settings_copy(approval, setting)->layer = LAYER_APPROVAL;
	trust_weigh(&policy->settings, &policy->waiting, &policy->proposal, approval);
	return 0;
}

/*
 * A system file that names an environment owns the whole section, since another `url` or `flag`
 * would switch its rules off. One that does not is final for the keys that it has.
 */
static int settle_launchdarkly(struct settings *list, struct error *err)
{
	const char *from_env = env_value(CLIENT_ID_VARIABLE);
	bool system_has[KEY_COUNT] = { false };

	SETTINGS_EACH(setting, list, KEY_ANY)
		system_has[setting->key] |= setting->layer == LAYER_SYSTEM;
	for (size_t i = list->len; i-- > 0;) {
		const struct setting *setting = &list->items[i];

		if (keys[setting->key].group == GROUP_LAUNCHDARKLY &&
		    setting->layer != LAYER_SYSTEM &&
		    (system_has[KEY_LD_CLIENT_ID] || system_has[setting->key]))
			settings_remove(list, i);
	}
	if (from_env && !settings_last(list, KEY_LD_CLIENT_ID) &&
	    settings_add(list, KEY_LD_CLIENT_ID, from_env, "$" CLIENT_ID_VARIABLE, LAYER_OPTIONS,
			 err) < 0)
		return error_at(err, "$" CLIENT_ID_VARIABLE);
	return 0;
}

/* `registries = none` also outweighs the approved ones that the checkout's files name. */
static void settle_registries(struct settings *list)
{
	for (size_t i = settings_find(list, KEY_REGISTRIES, "none") ? list->len : 0; i-- > 0;)
		if (list->items[i].is_registry)
			settings_remove(list, i);
}

static int add_host_rule(struct ruleset *set, const char *host, const struct setting *setting,
			 struct error *err)
{
	return ruleset_add(set, host, setting->text, setting->source, setting->layer, err);
}

static int add_request_rule(struct policy *policy, enum request_rule kind, char *host,
			    const struct setting *setting, struct error *err)
{
	const struct value_parts *parts = setting->parts;
	char *name = kind == RULE_ROUTE ? parts->method : parts->variable;
	struct request_line line = { kind,	    host,	   name,
				     parts->path,   setting->text, setting->source,
				     setting->layer };

	return request_rules_add(&policy->requests, &line, err);
}

static int index_setting(struct policy *policy, const struct setting *setting, struct error *err)
{
	char *host = setting->parts->host ? setting->parts->host : setting->value;
	AUTO_FREE char *local = NULL;
	AUTO_STRV struct strv hosts = { 0 };

	switch (setting->key) {
	case KEY_LOCAL:
		local = xasprintf("localhost:%s", setting->value);
		return add_host_rule(&policy->allow, local, setting, err);
	case KEY_ALLOW:
		if (setting->is_registry)
			add_request_rule(policy, RULE_REGISTRY, host, setting, err);
		return add_host_rule(&policy->allow, host, setting, err);
	case KEY_DENY:
		return add_host_rule(&policy->deny, host, setting, err);
	case KEY_ONLY:
		strv_split(&hosts, setting->value, " ");
		ceilings_add(&policy->only, &hosts, setting->source, setting->layer);
		return 0;
	case KEY_INSPECT:
		return add_request_rule(policy, RULE_SCAN, host, setting, err);
	case KEY_CREDENTIAL:
		return add_request_rule(policy, RULE_CREDENTIAL, host, setting, err);
	case KEY_ROUTE:
		return add_request_rule(policy, RULE_ROUTE, host, setting, err);
	case KEY_DOWNLOAD:
		if (strcmp(host, "registries") != 0)
			return add_request_rule(policy, RULE_DOWNLOAD, host, setting, err);
		SETTINGS_EACH(allow, &policy->settings, KEY_ALLOW)
			if (allow->is_registry &&
			    add_request_rule(policy, RULE_DOWNLOAD, allow->value, setting, err) < 0)
				return -1;
		return 0;
	default:
		return 0;
	}
}

static int index_login(struct policy *policy, const struct registry_login *login, struct error *err)
{
	struct target target;

	if (!target_read_url(&target, login->url, "http https"))
		return 0;
	AUTO_FREE char *host = url_authority(target.host, target.port);
	char *text = "[lend] registries = yes";
	struct request_line line = { RULE_LOGIN, host, login->authorization,
				     login->url, text, login->source,
				     LAYER_USER };
	return request_rules_add(&policy->requests, &line, err);
}

int policy_index(struct policy *policy, struct error *err)
{
	for (size_t i = 0; i < policy->logins.len; i++)
		if (index_login(policy, &policy->logins.items[i], err) < 0)
			return error_at(err, policy->logins.items[i].source);
	SETTINGS_EACH(setting, &policy->settings, KEY_ANY)
		if (index_setting(policy, setting, err) < 0)
			return error_at(err, setting->source);
	SETTINGS_EACH(setting, &policy->waiting.added, KEY_ALLOW)
		add_host_rule(&policy->unapproved, setting->value, setting, IGNORE_ERROR);
	ruleset_index(&policy->unapproved);
	policy->allow.reach = REACH_ALLOW;
	policy->deny.reach = REACH_DENY;
	ruleset_index(&policy->allow);
	ruleset_index(&policy->deny);
	policy->local_range = policy_local_range(&policy->allow);
	request_rules_index(&policy->requests);
	return 0;
}

/* It reads files and runs nothing. */
static int read_layers(struct loader *loader, struct error *err)
{
	const struct project *project = loader->project;
	AUTO_FREE char *users = path_join(project->state.config_dir, "config.ini");
	struct settings *list = &loader->policy->settings;

	PRESETS_EACH(preset, &project->presets)
		if (preset != project->agent && !preset_is(preset, "part") &&
		    !preset_is(preset, "forge"))
			add_preset(list, preset);
	if (project->agent)
		settings_copy_all(list, &project->agent->settings);
	if (add_users_file(loader, SYSTEM_CONFIG_DIR "/config.ini", LAYER_SYSTEM, err) < 0 ||
	    add_users_file(loader, users, LAYER_USER, err) < 0 || add_repository(loader, err) < 0 ||
	    add_users_file(loader, project->rules_file, LAYER_RULES, err) < 0)
		return -1;
	settings_copy_all(list, &project->options->settings);
	/* Limits on files are fixed at launch, so a later fault there is of no consequence. */
	if (siblings_add_restrictions(list, project, err) < 0 && !loader->previous)
		return -1;
	settle_registries(list);
	return settle_launchdarkly(list, err);
}

/* Seeding runs the user's tools, so at launch the project is settled just before it. */
static struct policy *load(const struct project *project, struct project *unsettled,
			   const struct policy *previous, struct error *err)
{
	struct loader loader = { .policy = xcalloc(1, sizeof(struct policy)),
				 .project = project,
				 .previous = previous };
	int result = read_layers(&loader, err);

	if (result == 0 && unsettled)
		project_settle(unsettled, &loader.policy->settings, &loader.approval);
	/* Lending a login needs TLS interception, and tools trust the CA only from a launch on. */
	if (result == 0 && settings_is(&loader.policy->settings, KEY_LEND_REGISTRIES, "yes") &&
	    (!previous || previous->logins.len))
		registry_logins_find(&loader.policy->logins, project);
	if (result < 0 || seed_policy(loader.policy, project, err) < 0 ||
	    policy_index(loader.policy, err) < 0)
		policy_release(&loader.policy);
	else
		*err = loader.problem;
	settings_release(&loader.approval);
	return loader.policy;
}

/* Only the policy tells which other checkouts there are, and they add to what it proposes. */
struct policy *policy_load(struct project *project, struct error *err)
{
	struct policy *policy = load(project, project, NULL, err);

	if (!policy || clone_is_wanted(project, &policy->settings) ||
	    !project_find_siblings(project))
		return policy;
	policy_release(&policy);
	settings_release(&project->trusted);
	if (project->options->trust && trust_read_proposal(&project->trusted, project, err) < 0)
		return NULL;
	return load(project, project, NULL, err);
}

struct policy *policy_reload(const struct project *project, const struct policy *previous,
			     struct error *err)
{
	return load(project, NULL, previous, err);
}

void policy_release(struct policy **slot)
{
	struct policy *policy = *slot;

	if (!policy)
		return;
	*slot = NULL;
	ruleset_release(&policy->allow);
	ruleset_release(&policy->deny);
	ruleset_release(&policy->unapproved);
	ceilings_release(&policy->only);
	request_rules_release(&policy->requests);
	for (size_t i = 0; i < policy->lent_count; i++) {
		free(policy->lent[i].name);
		free(policy->lent[i].source);
		url_release(&policy->lent[i].url);
	}
	registry_logins_release(&policy->logins);
	settings_release(&policy->settings);
	settings_release(&policy->proposal);
	settings_release(&policy->waiting.added);
	settings_release(&policy->waiting.removed);
	free(policy->lent);
	free(policy);
}

const struct lent *policy_find_lent(const struct policy *policy, const char *name)
{
	const struct lent *found = NULL;

	for (size_t i = 0; i < policy->lent_count; i++)
		if (!strcmp(policy->lent[i].name, name) && (!found || policy->lent[i].may_push))
			found = &policy->lent[i];
	return found;
}

bool policy_is_waiting(const struct policy *policy)
{
	return policy->waiting.added.len || policy->waiting.removed.len;
}

bool policy_publishes(const struct policy *policy, int port)
{
	const struct settings *list = &policy->settings;
	AUTO_FREE char *number = xasprintf("%d", port);

	if (settings_find(list, KEY_PUBLISH, "none"))
		return false;
	bool automatic =
		!settings_last(list, KEY_PUBLISH) || settings_find(list, KEY_PUBLISH, "auto");
	return settings_find(list, KEY_PUBLISH, number) ||
	       (automatic && !settings_find(list, KEY_PRIVATE_PORT, number));
}

static bool is_local(const struct pattern *pattern)
{
	return pattern->kind == PATTERN_ADDRESSES
		       ? address_classify(&pattern->start, NULL) == ADDRESS_LOOPBACK
		       : pattern->kind == PATTERN_NAME && !strcmp(pattern->name, "localhost");
}

const struct host_rule *policy_local_range(const struct ruleset *allow)
{
	for (size_t i = 0; i < allow->len; i++)
		if (allow->rules[i].pattern.port < 0 && is_local(&allow->rules[i].pattern))
			return &allow->rules[i];
	return NULL;
}

/* Returns the new count, which stops at one over the limit so that the caller sees an overflow. */
static size_t add_port(int ports[POLICY_MAX_LOCAL_PORTS], size_t count, int port)
{
	if (count > POLICY_MAX_LOCAL_PORTS || net_has_port(ports, count, port))
		return count;
	if (count < POLICY_MAX_LOCAL_PORTS)
		ports[count] = port;
	return count + 1;
}

static size_t add_local_ports(const struct ruleset *allow, int ports[POLICY_MAX_LOCAL_PORTS],
			      size_t count)
{
	for (size_t i = 0; i < allow->len; i++) {
		const struct pattern *pattern = &allow->rules[i].pattern;
		bool local = is_local(pattern);

		if (local && pattern->port == PORT_UNSTATED)
			count = add_port(ports, add_port(ports, count, 443), 80);
		else if (local && pattern->port > 0)
			count = add_port(ports, count, pattern->port);
	}
	return count;
}

size_t policy_local_ports(const struct ruleset *allow, int ports[POLICY_MAX_LOCAL_PORTS],
			  size_t count)
{
	count = add_local_ports(allow, ports, count);
	return count < POLICY_MAX_LOCAL_PORTS ? count : POLICY_MAX_LOCAL_PORTS;
}

int policy_check_local_ports(const struct policy *policy, struct error *err)
{
	const struct host_rule *last = NULL;
	int ports[POLICY_MAX_LOCAL_PORTS];

	if (add_local_ports(&policy->allow, ports, 0) <= POLICY_MAX_LOCAL_PORTS)
		return 0;
	for (size_t i = 0; i < policy->allow.len; i++)
		if (is_local(&policy->allow.rules[i].pattern) &&
		    (!last || policy->allow.rules[i].order > last->order))
			last = &policy->allow.rules[i];
	error_set(err, "%s: more than %d local ports are named", last ? last->source : "",
		  POLICY_MAX_LOCAL_PORTS);
	return error_hint(err, "name only those that the agent needs");
}
