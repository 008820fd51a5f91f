#include "agent/lending.h"

#include <string.h>

#include "agent/shims.h"
#include "base/path.h"
#include "base/program.h"
#include "base/text.h"
#include "monitor/lend/pulls.h"
#include "monitor/lend/signing.h"
#include "plan/path_rules.h"
#include "policy/seed/seed.h"
#include "wire/control.h"

static void switch_off(struct gitconfig *git, const struct repo *repo, const char *key)
{
	if (gitconfig_is_true(gitconfig_get(&repo->config, key)))
		gitconfig_add(git, key, "false");
}

/* Such a list of public keys usually lies in ~/.ssh, which is hidden. */
static int copy_key_list(struct gitconfig *git, const struct project *project,
			 const struct plan *plan, const char *key, struct error *err)
{
	const char *named = gitconfig_get_users(&project->repo.config, key);
	AUTO_FREE char *path = named ? path_expand(named, project->repo.home, "/") : NULL;
	AUTO_FREE char *real =
		path ? program_resolve_trusted(path, &project->writable.roots) : NULL;
	AUTO_FREE char *copy = path_join(plan->shared_dir, key);
	AUTO_BUF struct buf text = { 0 };

	if (!real || named != gitconfig_get(&project->repo.config, key) ||
	    file_read_exact(&text, real, MIB, err) < 0 || strstr(buf_str(&text), "PRIVATE KEY"))
		return 0;
	gitconfig_add(git, key, copy);
	return file_replace_exact(copy, &text, 0600, err);
}

static int set_up_signing(struct gitconfig *git, const struct project *project,
			  const struct policy *policy, const struct plan *plan, struct error *err)
{
	static const char *const formats[] = { "ssh", "openpgp" };
	const struct repo *repo = &project->repo;
	AUTO_FREE char *dir = path_join(plan->shared_dir, "sign");

	switch_off(git, repo, "push.gpgsign");
	if (!lend_is_on(policy, KEY_LEND_SIGNING) ||
	    !text_among(signing_format(project), "ssh openpgp")) {
		gitconfig_add(git, "commit.gpgsign", "false");
		switch_off(git, repo, "tag.gpgsign");
		switch_off(git, repo, "tag.forcesignannotated");
		return 0;
	}
	for (size_t i = 0; i < ARRAY_LEN(formats); i++) {
		AUTO_FREE char *key = xasprintf("gpg.%s.program", formats[i]);
		AUTO_FREE char *program = path_join(dir, formats[i]);
		AUTO_FREE char *option = xasprintf("--sign %s", formats[i]);

		gitconfig_add(git, key, program);
		if (shims_add_own(dir, formats[i], option, err) < 0)
			return -1;
	}
	/* Otherwise git would ask the ssh agent, which is outside, for the default key. */
	if (!strcmp(signing_format(project), "ssh") &&
	    !gitconfig_get(&repo->config, "user.signingkey"))
		gitconfig_add(git, "user.signingkey", "lent-by-projbox");
	if (copy_key_list(git, project, plan, "gpg.ssh.allowedsignersfile", err) < 0)
		return -1;
	return copy_key_list(git, project, plan, "gpg.ssh.revocationfile", err);
}

/* A user who has let the tool's own login in, and lends nothing, has no need of a shim. */
static bool has_own_login(const struct strv *env, const struct project *project,
			  const struct plan *plan, const struct preset *preset)
{
	SETTINGS_EACH(token, &preset->settings, KEY_TOOL_TOKEN)
		if (env_get(env, token->value))
			return true;
	SETTINGS_EACH(source, &preset->settings, KEY_TOOL_HOSTS) {
		AUTO_FREE char *path =
			*source->value == '~' ? project_locate(project, source->value) : NULL;

		if (path && file_exists(path) &&
		    path_rules_decide(plan, path).access != ACCESS_HIDDEN)
			return true;
	}
	return false;
}

/* Either tool may serve a forge that no preset knows, once it is logged in there. */
static bool has_own_forge(const struct project *project, const struct policy *policy)
{
	for (size_t i = 0; i < policy->lent_count; i++) {
		bool is_known = !policy->lent[i].may_push;

		PRESETS_EACH(preset, &project->presets)
			is_known |= seed_forge_serves(preset, &policy->lent[i].target);
		if (!is_known)
			return true;
	}
	return false;
}

/* The shim is installed even while lending is off, to suggest it and to work once it is on. */
static int set_up_tool(const struct strv *env, const struct project *project,
		       const struct policy *policy, const struct plan *plan,
		       const struct preset *preset, struct error *err)
{
	const char *tool = has_own_forge(project, policy)
				   ? settings_value(&preset->settings, KEY_TOOL)
				   : pulls_tool(preset, project, policy);
	AUTO_FREE char *real = tool ? program_find(tool, env, &(struct strv){ 0 }) : NULL;
	AUTO_FREE char *bin = path_join(plan->shared_dir, "bin");
	AUTO_STRV struct strv lines = { 0 };

	if (!real ||
	    (!lend_is_on(policy, KEY_LEND_PULLS) && has_own_login(env, project, plan, preset)))
		return 0;
	pulls_list_calls(&lines, preset);
	AUTO_FREE char *calls = strv_join(&lines, ";");
	AUTO_FREE char *calls_word = text_shell_word(calls), *real_word = text_shell_word(real);
	AUTO_FREE char *own_word = text_shell_word(plan->checkouts.items[1]);
	AUTO_FREE char *option =
		xasprintf("--tool %s %s %s %s", tool, real_word, calls_word, own_word);
	return shims_add_own(bin, tool, option, err);
}

int lending_add_tools(const struct strv *env, const struct project *project,
		      const struct policy *policy, const struct plan *plan, struct error *err)
{
	PRESETS_EACH(preset, &project->presets)
		if (set_up_tool(env, project, policy, plan, preset, err) < 0)
			return -1;
	return 0;
}

static bool is_on_lent_host(const struct policy *policy, const char *address)
{
	AUTO_URL struct url url = { 0 };

	for (size_t i = 0; url_parse(&url, address) && i < policy->lent_count; i++) {
		if (text_among(url.host, policy->lent[i].url.host))
			return true;
		url_release(&url);
	}
	return false;
}

static void set_up_forges(struct strv *env, struct gitconfig *git, const struct repo *repo,
			  const struct policy *policy)
{
	AUTO_STRV struct strv rewrites = { 0 };

	GITCONFIG_EACH(entry, &repo->config) {
		AUTO_FREE char *server = gitconfig_subsection(entry->key, "lfs", "access");
		AUTO_FREE char *base = gitconfig_subsection(entry->key, "url", "insteadof");

		/* After a 401, git-lfs wants a credential before it tries the server. */
		if (server && is_on_lent_host(policy, server))
			gitconfig_add(git, entry->key, "none");
		if (base && text_after(entry->value, "https://") && !text_after(base, "http") &&
		    !strchr(base, ' ') && !strpbrk(entry->value, " @"))
			strv_add_all(&rewrites, (const char *[]){ base, entry->value, NULL });
	}
	AUTO_FREE char *list = strv_join(&rewrites, " ");
	env_set(env, REWRITES_VARIABLE, *list ? list : NULL);
}

int lending_set_up(struct strv *env, struct gitconfig *git, const struct project *project,
		   const struct policy *policy, const struct plan *plan, struct error *err)
{
	for (size_t i = 0; i < policy->logins.len; i++) {
		const struct registry_login *login = &policy->logins.items[i];

		if (login->variable && !env_get(env, login->variable))
			env_set(env, login->variable, login->value);
	}
	set_up_forges(env, git, &project->repo, policy);
	return set_up_signing(git, project, policy, plan, err);
}
