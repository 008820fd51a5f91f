#include "policy/seed/seed.h"

#include <string.h>

#include "base/path.h"
#include "base/text.h"
#include "policy/clone.h"
#include "policy/seed/dependencies.h"
#include "policy/seed/mcp.h"
#include "policy/seed/registry_urls.h"
#include "policy/seed/ssh_alias.h"
#include "policy/seed/users_files.h"

#define MAX_SUBMODULES 256

/* A remote that is a local path or a helper's address needs no rule, and fails the check. */
static void add_remotes(struct settings *list, const struct project *project, enum layer layer)
{
	const struct repo *repo = &project->repo;

	for (size_t i = 0; i < repo->remotes.len; i++) {
		AUTO_FREE char *source = xasprintf("remote %s", repo->remotes.items[i].name);
		AUTO_FREE char *local =
			dependencies_local_remote(project, repo->remotes.items[i].url);

		if (local && !settings_find(list, KEY_LINKED, local))
			settings_add(list, KEY_LINKED, local, source, layer, IGNORE_ERROR);
		settings_add(list, repo->remotes.items[i].pushes ? KEY_REMOTE : KEY_FETCH,
			     repo->remotes.items[i].url, source, layer, IGNORE_ERROR);
	}
}

/* Leave to write a checkout is none to push for it, so its remotes wait for approval. */
static void add_siblings_remotes(struct settings *proposal, const struct project *project)
{
	for (size_t i = 0; i < project->sibling_count; i++) {
		const struct sibling *sibling = &project->siblings[i];
		const struct remotes *remotes = &sibling->repo.remotes;

		for (size_t j = 0; j < remotes->len &&
				   !path_same(sibling->repo.common_dir, project->repo.common_dir);
		     j++) {
			AUTO_FREE char *source =
				xasprintf("remote %s%s", remotes->items[j].name, sibling->label);

			settings_add(proposal, remotes->items[j].pushes ? KEY_REMOTE : KEY_FETCH,
				     remotes->items[j].url, source, LAYER_REPO, IGNORE_ERROR);
		}
	}
}

static void add_submodules(struct settings *proposal, const struct repo *repo)
{
	AUTO_GITCONFIG struct gitconfig modules = { 0 };
	const char *base = gitconfig_get(&repo->config, "remote.origin.url");
	size_t limit = proposal->len + MAX_SUBMODULES;

	gitconfig_read_plain(&modules, repo->root, ".gitmodules");
	GITCONFIG_EACH(entry, &modules) {
		AUTO_FREE char *name = gitconfig_subsection(entry->key, "submodule", "url");

		if (!name || proposal->len >= limit)
			continue;
		AUTO_FREE char *joined = remote_join(base ? base : repo->root, entry->value);
		AUTO_FREE char *url = remote_rewrite(&repo->config, joined);
		settings_add(proposal, KEY_FETCH, url, ".gitmodules", LAYER_REPO, IGNORE_ERROR);
	}
}

/* It would run outside the sandbox, so it waits for approval as a grant does. */
static void add_ssh_command(struct settings *proposal, const struct repo *repo)
{
	const char *command = gitconfig_get(&repo->config, "core.sshcommand");

	if (command && *command && command != gitconfig_get_users(&repo->config, "core.sshcommand"))
		settings_add(proposal, KEY_SSH_COMMAND, command, ".git/config", LAYER_REPO,
			     IGNORE_ERROR);
}

/* Hosts that serve anyone's bucket take a rule that a person wrote. */
static bool may_seed(const struct project *project, const char *host)
{
	PRESETS_EACH(preset, &project->presets)
		if (settings_find(&preset->settings, KEY_NEVER, host))
			return false;
	return true;
}

/* A marker deep in the tree is hard to find, so the rules that it brings name it. */
static void add_seeds(struct settings *list, const struct settings *hosts,
		      const struct project *project, bool registries, const char *marker)
{
	AUTO_FREE char *name = text_escape(marker ? marker : "");

	SETTINGS_EACH(host, hosts, KEY_ALLOW) {
		if (!may_seed(project, host->value))
			continue;
		AUTO_FREE char *source =
			xasprintf("%s%s%.200s", host->source, marker ? ", for " : "", name);
		struct setting *seed =
			settings_take(list, KEY_ALLOW, xstrdup(host->value), source, host->layer);
		seed->is_registry = registries;
	}
}

void seed_proposals(struct settings *proposal, const struct project *project)
{
	AUTO_SETTINGS struct settings hosts = { 0 };

	PRESETS_EACH(preset, &project->presets)
		if (preset->detected)
			registry_urls_from_checkout(&hosts, project, preset);
	add_seeds(proposal, &hosts, project, true, NULL);
	dependencies_propose(proposal, project);
	add_submodules(proposal, &project->repo);
	add_ssh_command(proposal, &project->repo);
	if (project->nested)
		add_remotes(proposal, project, LAYER_REPO);
	add_siblings_remotes(proposal, project);
}

bool seed_forge_serves(const struct preset *preset, const struct target *target)
{
	SETTINGS_EACH(forge, &preset->settings, KEY_FORGE)
		if (*forge->value == '*' ? text_ends(target->host, forge->value + 1)
					 : !strcmp(target->host, forge->value))
			return true;
	return false;
}

static void seed_repository(struct settings *hosts, const struct project *project,
			    const struct setting *setting, const struct target *target)
{
	AUTO_FREE char *pattern = url_authority(target->host, target->port);

	if (settings_find(hosts, KEY_ALLOW, pattern))
		return;
	settings_add(hosts, KEY_ALLOW, pattern, setting->source, LAYER_PRESET, IGNORE_ERROR);
	PRESETS_EACH(preset, &project->presets)
		if (seed_forge_serves(preset, target))
			SETTINGS_EACH(host, &preset->settings, KEY_ALLOW)
				if (!settings_find(hosts, KEY_ALLOW, host->value))
					settings_copy(hosts, host);
}

/* A remote need not be spelt as the rewrite would spell it. */
static bool is_on_server(const char *base, const struct url *remote)
{
	AUTO_URL struct url url = { 0 };

	return remote_parse(&url, base) && !strcmp(url.scheme, "ssh") &&
	       !strcasecmp(url.host, remote->host);
}

/* The ssh shim fetches a forge's other repositories by the https URL that git was given. */
static void seed_rewritten(struct settings *hosts, const struct project *project,
			   const struct setting *setting, const struct url *remote)
{
	GITCONFIG_EACH(entry, &project->repo.config) {
		AUTO_FREE char *base = gitconfig_subsection(entry->key, "url", "insteadof");
		struct target target;

		if (base && !(entry->local && project->nested) && is_on_server(base, remote) &&
		    text_after(entry->value, "https://") &&
		    target_read_url(&target, entry->value, "https"))
			seed_repository(hosts, project, setting, &target);
	}
}

/* The URL as git has it, with any password that the setting left out. */
static const char *unredacted(const struct repo *repo, const char *value)
{
	for (size_t i = 0; i < repo->remotes.len; i++) {
		AUTO_FREE char *redacted = url_redact(repo->remotes.items[i].url);

		if (!strcmp(redacted, value))
			return repo->remotes.items[i].url;
	}
	return value;
}

static void seed_repositories(struct policy *policy, const struct project *project)
{
	AUTO_SETTINGS struct settings hosts = { 0 };

	if (!project->nested)
		add_remotes(&policy->settings, project, LAYER_PRESET);
	SETTINGS_EACH(setting, &policy->settings, KEY_ANY) {
		if (setting->key != KEY_REMOTE && setting->key != KEY_FETCH)
			continue;
		struct lent lent = { .may_push = setting->key == KEY_REMOTE };
		AUTO_URL struct url url = { 0 };

		const struct sibling *sibling = project_sibling_of(project, setting->source);
		if (!remote_parse(&url, unredacted(sibling ? &sibling->repo : &project->repo,
						   setting->value)))
			continue;
		int result = !strcmp(url.scheme, "ssh")
				     ? ssh_resolve(&lent.target, project, &url, IGNORE_ERROR)
				     : target_from_url(&lent.target, &url, IGNORE_ERROR);
		if (result < 0)
			continue;
		if (settings_is(&policy->settings, KEY_REMOTES, "yes")) {
			seed_repository(&hosts, project, setting, &lent.target);
			if (!strcmp(url.scheme, "ssh"))
				seed_rewritten(&hosts, project, setting, &url);
		}
		if (!strcmp(url.scheme, "git") || settings_is(&policy->settings, KEY_LEND, "no"))
			continue;
		lent.url = url;
		url = (struct url){ 0 };
		lent.name = xstrdup(setting->value);
		lent.source = xstrdup(setting->source);
		*ARRAY_PUSH(policy->lent, policy->lent_count) = lent;
	}
	add_seeds(&policy->settings, &hosts, project, false, NULL);
}

/* Most wrappers and manifests name the usual registry, and that is not worth a question. */
static void drop_needless_questions(struct policy *policy, const struct project *project)
{
	struct settings *added = &policy->waiting.added;

	for (size_t i = added->len; i-- > 0;)
		if (added->items[i].key == KEY_LINKED
			    ? dependencies_is_shown(policy, project, added->items[i].value)
			    : added->items[i].is_registry &&
				      settings_find(&policy->settings, KEY_ALLOW,
						    added->items[i].value))
			settings_remove(added, i);
}

static int seed_registries(struct policy *policy, const struct project *project, struct error *err)
{
	struct settings *list = &policy->settings;
	bool automatic =
		!settings_last(list, KEY_REGISTRIES) || settings_find(list, KEY_REGISTRIES, "auto");
	bool nests = clone_may_nest(project, list);

	SETTINGS_EACH(setting, list, KEY_REGISTRIES)
		if (!text_among(setting->value, "auto none") &&
		    !presets_named(&project->presets, "toolchain", setting->value, err))
			return error_at(err, setting->source);
	if (settings_find(list, KEY_REGISTRIES, "none"))
		return 0;
	PRESETS_EACH(preset, &project->presets) {
		bool wanted = (automatic && (preset->detected ||
					     (nests && !strcmp(preset->name, "containers")))) ||
			      settings_find(list, KEY_REGISTRIES, preset->name);
		AUTO_SETTINGS struct settings hosts = { 0 };

		if (!wanted || !preset_is(preset, "toolchain"))
			continue;
		registry_urls_from_user(&hosts, project, preset, true);
		settings_copy_all(&hosts, &preset->settings);
		add_seeds(list, &hosts, project, true, automatic ? preset->marker : NULL);
	}
	return 0;
}

/* "provider = VARIABLE HOST..." lets the variable in, and allows the hosts if it is set. */
static int seed_agent(struct policy *policy, const struct project *project, struct error *err)
{
	AUTO_SETTINGS struct settings hosts = { 0 };

	/* With the real state writable, its files are the agent's word. */
	registry_urls_from_user(&hosts, project, project->agent,
				settings_is(&policy->settings, KEY_STATE, "project"));
	SETTINGS_EACH(provider, &project->agent->settings, KEY_PROVIDER) {
		const char *variable = provider->parts->variable;

		if (!env_value(variable))
			continue;
		if (settings_add(&policy->settings, KEY_PASS, variable, provider->source,
				 LAYER_PRESET, err) < 0)
			return error_at(err, provider->source);
		STRV_EACH(host, &provider->parts->words)
			if (settings_add(&hosts, KEY_ALLOW, host, provider->source, LAYER_PRESET,
					 err) < 0)
				return error_at(err, provider->source);
	}
	add_seeds(&policy->settings, &hosts, project, false, NULL);
	return 0;
}

/* A host brings those that it redirects its downloads to. */
static void seed_companions(struct settings *list, const struct project *project)
{
	PRESETS_EACH(preset, &project->presets)
		SETTINGS_EACH(line, &preset->settings, KEY_COMPANION) {
			const struct setting *host =
				settings_find(list, KEY_ALLOW, line->parts->path);
			AUTO_SETTINGS struct settings hosts = { 0 };

			if (!host)
				continue;
			STRV_EACH(companion, &line->parts->words)
				settings_add(&hosts, KEY_ALLOW, companion, line->source,
					     LAYER_PRESET, IGNORE_ERROR);
			add_seeds(list, &hosts, project, host->is_registry, line->parts->path);
		}
}

int seed_policy(struct policy *policy, const struct project *project, struct error *err)
{
	seed_repositories(policy, project);
	mcp_seed(&policy->settings, project);
	if (seed_registries(policy, project, err) < 0)
		return -1;
	seed_companions(&policy->settings, project);
	drop_needless_questions(policy, project);
	users_files_add_named(&policy->settings, project);
	return project->agent ? seed_agent(policy, project, err) : 0;
}
