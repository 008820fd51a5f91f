#include "agent/environment.h"

#include <string.h>

#include "agent/briefing.h"
#include "agent/lending.h"
#include "agent/mcp_servers.h"
#include "agent/prompt.h"
#include "agent/shims.h"
#include "base/cabundle.h"
#include "base/path.h"
#include "base/text.h"
#include "plan/overlays.h"
#include "plan/packs.h"
#include "policy/clone.h"
#include "policy/variables.h"

static void add_words(struct strv *argv, const struct project *project, enum key_id key)
{
	SETTINGS_EACH(setting, &project->agent->settings, key)
		strv_take(argv, project_expand(project, setting->value));
}

int environment_check(const struct project *project, struct error *err)
{
	if (!project->options->automatic || project->agent)
		return 0;
	error_set(err, "--auto needs a known agent, and '%s' is none",
		  project->options->command[0]);
	return error_hint(err, "name its preset with --agent, or pass its own no-prompts flag");
}

int environment_arguments(struct strv *argv, struct strv *env, const struct project *project,
			  const struct policy *policy, const struct plan *plan, struct error *err)
{
	const char *const *command = (const char *const *)project->options->command;
	bool automatic = project->agent && project->options->automatic;
	/* Behind a launcher, as in `npx AGENT`, only the end is sure to belong to the agent. */
	bool direct = project->is_direct;
	bool is_bare = project_has_argument(project, KEY_BARE_OPTIONS);
	AUTO_STRV struct strv users = { 0 };

	strv_add(argv, command[0]);
	strv_add_all(&users, command + 1);
	if (direct)
		add_words(argv, project, KEY_ARGS);
	if (direct && settings_is(&policy->settings, KEY_STATE, "project"))
		add_words(argv, project, KEY_STATE_ARGS);
	if (direct && !is_bare)
		mcp_servers_arguments(argv, env, project, policy, plan);
	if (direct && automatic)
		add_words(argv, project, KEY_AUTO);
	if (briefing_arguments(direct ? argv : NULL, &users, is_bare, project, policy, plan, err) <
		    0 ||
	    prompt_mark(argv, &users, env, command[0], plan, err) < 0)
		return -1;
	strv_add_all(argv, strv_items(&users));
	if (!direct && automatic && !project->speaks_acp)
		add_words(argv, project, KEY_AUTO);
	return 0;
}

/*
 * Puts the variable's present value in place of the first $NAME or ${NAME}. An agent can repeat an
 * approved line, so replacing each would let the value grow exponentially.
 */
static char *extend(const char *value, const char *name, const char *before)
{
	AUTO_FREE char *braced = xasprintf("{%s}", name);

	for (const char *at = value; (at = strchr(at, '$')); at++) {
		const char *rest = text_after(at + 1, name);

		if (!rest || strspn(rest, TEXT_WORD))
			rest = text_after(at + 1, braced);
		if (rest)
			return xasprintf("%.*s%s%s", (int)(at - value), value, before ? before : "",
					 rest);
	}
	return xstrdup(value);
}

static void assign_all(struct strv *env, const struct project *project, const struct plan *plan,
		       const struct settings *list)
{
	const bool applies[KEY_COUNT] = {
		[KEY_SET] = true,
		[KEY_APPEND] = true,
		[KEY_FALLBACK] = true,
		[KEY_FALLBACK_APPEND] = true,
		[KEY_PIN] = true,
		[KEY_STATE_SET] = settings_is(list, KEY_STATE, "project"),
		[KEY_ACP_SET] = project->speaks_acp,
		[KEY_AUTO_SET] = project->options->automatic,
	};

	SETTINGS_EACH(setting, list, KEY_ANY) {
		if (!applies[setting->key])
			continue;
		AUTO_FREE char *value = setting->parts->path
						? overlays_variable(plan, project, setting)
						: project_expand(project, setting->parts->text);
		if (!value)
			continue;
		if (setting->layer == LAYER_PRESET)
			mem_replace(&value, text_replace(value, "${TMPDIR}", plan->temp_dir));
		const char *before = env_get(env, setting->parts->variable);
		if (setting->key == KEY_SET)
			mem_replace(&value, extend(value, setting->parts->variable, before));
		if ((setting->key == KEY_APPEND || setting->key == KEY_FALLBACK_APPEND) && before &&
		    *before)
			mem_replace(&value, xasprintf("%s %s", before, value));
		env_set(env, setting->parts->variable, value);
	}
}

/* `git add -A` gives up at the first file that it cannot read, so git ignores the hidden ones. */
static int ignore_hidden_files(struct gitconfig *git, const struct repo *repo,
			       const struct plan *plan, struct error *err)
{
	AUTO_BUF struct buf lines = { 0 };
	AUTO_BUF struct buf text = { 0 };

	for (size_t i = 0; i < plan->rule_count; i++) {
		const char *name = path_below(plan->rules[i].path, plan->root);
		AUTO_FREE char *pattern = name && plan->rules[i].access == ACCESS_HIDDEN
						  ? shims_git_pattern(name)
						  : NULL;

		if (pattern)
			buf_addf(&lines, "/%s\n", pattern);
	}
	for (size_t i = 0; plan->platform == PLATFORM_MACOS && i < plan->pattern_count; i++) {
		const char *dir = path_below(plan->patterns[i].dir, plan->root);

		if (dir && plan->patterns[i].access == ACCESS_HIDDEN)
			buf_addf(&lines, "%s%s/%s\n", *dir ? "/" : "", dir, plan->patterns[i].glob);
	}
	if (!lines.len)
		return 0;
	AUTO_FREE char *spelt = repo_excludes_file(repo);
	AUTO_FREE char *users = path_real(spelt);
	if (path_rules_decide(plan, users).access != ACCESS_HIDDEN)
		file_read_exact(&text, users, MIB, IGNORE_ERROR);
	buf_addf(&text, "\n%s", lines.data);
	AUTO_FREE char *path = path_join(plan->shared_dir, "gitignore");
	gitconfig_add(git, "core.excludesFile", path);
	return file_replace_exact(path, &text, 0600, err);
}

static void add_git_settings(struct gitconfig *git, const struct repo *repo,
			     const struct plan *plan)
{
	AUTO_FREE char *large = xasprintf("%zu", (size_t)PACKS_LARGE);

	/* A file monitor's socket is outside. */
	if (gitconfig_is_true(gitconfig_get(&repo->config, "core.fsmonitor")))
		gitconfig_add(git, "core.fsmonitor", "false");
	/* These steps of gc write to every worktree's git directory; one can be added mid-run. */
	gitconfig_add(git, "gc.reflogExpire", "never");
	gitconfig_add(git, "gc.reflogExpireUnreachable", "never");
	gitconfig_add(git, "gc.worktreePruneExpire", "never");
	gitconfig_add(git, "maintenance.reflog-expire.enabled", "false");
	gitconfig_add(git, "maintenance.worktree-prune.enabled", "false");
	/* Undo keeps each large pack, so every repacking would add a copy of the repository. */
	gitconfig_add(git, "gc.bigPackThreshold", large);
	/* An includeIf that gives the checkout its identity does not match where the copy lies. */
	GITCONFIG_EACH(entry, &repo->config)
		if (plan->clone && plan->platform == PLATFORM_MACOS &&
		    text_among(entry->key, "user.name user.email"))
			gitconfig_add(git, entry->key, entry->value);
	/* `git init` tests for file modes on the config, which here is a link, and finds none. */
	if (plan->platform == PLATFORM_LINUX &&
	    gitconfig_is_true(gitconfig_get(&repo->config, "core.filemode")))
		gitconfig_add(git, "core.fileMode", "true");
}

/* Whether a setting takes the place of one of the user's that would fail in any repository. */
static bool counters_users(const struct repo *repo, const char *key)
{
	bool signs = gitconfig_is_true(gitconfig_get_users(&repo->config, "commit.gpgsign")) ||
		     gitconfig_is_true(gitconfig_get_users(&repo->config, "tag.gpgsign"));

	if (text_after(key, "gpg.") || text_after(key, "user."))
		return signs;
	return text_after(key, "lfs.") ||
	       (strcasecmp(key, "core.filemode") != 0 &&
		gitconfig_is_true(gitconfig_get_users(&repo->config, key)));
}

/* Has git read `own` only in the run's checkouts, and so not in a repository that a test makes. */
static int include_settings(struct gitconfig *git, const struct gitconfig *own,
			    const struct repo *repo, const struct plan *plan, struct error *err)
{
	AUTO_FREE char *path = path_join(plan->shared_dir, "git/checkout");
	AUTO_FREE char *chooser = path_join(plan->shared_dir, "git/checkouts");
	AUTO_BUF struct buf text = { 0 }, conditions = { 0 };
	AUTO_GITCONFIG struct gitconfig includes = { 0 };

	GITCONFIG_EACH(entry, own)
		if (counters_users(repo, entry->key))
			gitconfig_add(git, entry->key, entry->value);
	STRV_EACH(git_dir, &plan->git_dirs)
		shims_include_for(&includes, git_dir, "/", path);
	gitconfig_add(git, "include.path", chooser);
	gitconfig_format(&text, own);
	gitconfig_format(&conditions, &includes);
	if (file_replace_exact(path, &text, 0600, err) < 0)
		return -1;
	return file_replace_exact(chooser, &conditions, 0600, err);
}

/* The variable behind `git -c`. Gemini replaces GIT_CONFIG_COUNT and its pairs, but not this. */
static void export_git_settings(struct strv *env, const struct gitconfig *git)
{
	const char *before = env_get(env, "GIT_CONFIG_PARAMETERS");
	AUTO_BUF struct buf text = { 0 };

	buf_adds(&text, before ? before : "");
	GITCONFIG_EACH(entry, git) {
		buf_adds(&text, text.len ? " " : "");
		shims_quote_setting(&text, entry);
	}
	env_set(env, "GIT_CONFIG_PARAMETERS", buf_str(&text));
}

/* git refuses to run if a pair is missing, as one that was dropped for its secret would be. */
static void mend_git_pairs(struct strv *env)
{
	const char *count = env_get(env, "GIT_CONFIG_COUNT");

	for (long long i = count ? text_number(count, 1000) : 0; i-- > 0;) {
		AUTO_FREE char *key = xasprintf("GIT_CONFIG_KEY_%lld", i);
		AUTO_FREE char *value = xasprintf("GIT_CONFIG_VALUE_%lld", i);
		AUTO_FREE char *name =
			text_lower(xstrdup(env_get(env, key) ? env_get(env, key) : ""));

		if (*name && env_get(env, value) && !text_ends(name, ".extraheader"))
			continue;
		env_set(env, key, "projbox.withheld");
		env_set(env, value, "true");
	}
}

/* Codex, and other programs that use rustls, would ask the keychain's daemon for them. */
static void name_roots(struct strv *env, const struct project *project, const struct plan *plan)
{
	const char *own = env_get(env, "SSL_CERT_FILE");

	if (plan->keychain || (own && *own))
		return;
	AUTO_FREE char *bundle = cabundle_find(&project->writable.roots);
	env_set(env, "SSL_CERT_FILE", bundle);
}

/*
 * On macOS the checkout is hidden, so the shell's directory and the project's tools are
 * the copy's.
 */
static void lead_to_copy(struct strv *env, const struct plan *plan)
{
	static const char *const names[] = { "PATH", "VIRTUAL_ENV" };
	AUTO_FREE char *from = xasprintf("%s/", plan->clone->root),
		       *to = xasprintf("%s/", plan->root);

	env_set(env, "PWD", plan->cwd);
	for (size_t i = 0; i < ARRAY_LEN(names); i++) {
		const char *value = env_get(env, names[i]);
		AUTO_FREE char *moved = value ? text_replace(value, from, to) : NULL;

		env_set(env, names[i], moved);
	}
}

int environment_build(struct strv *env, const struct project *project, const struct policy *policy,
		      const struct plan *plan, struct monitor *monitor, int proxy_port,
		      struct error *err)
{
	AUTO_GITCONFIG struct gitconfig git = { 0 }, own = { 0 };
	AUTO_FREE char *zsh_prefix = path_join(plan->temp_dir, "zsh");

	variables_inherit(env, NULL, &policy->settings);
	env_set(env, "TMP", env_get(env, "TMP") ? plan->temp_dir : NULL);
	env_set(env, "TEMP", env_get(env, "TEMP") ? plan->temp_dir : NULL);
	env_set(env, "TMPDIR", plan->temp_dir);
	env_set(env, "TMPPREFIX", zsh_prefix);
	if (!env_get(env, "XDG_RUNTIME_DIR"))
		env_set(env, "XDG_RUNTIME_DIR", plan->runtime_dir);
	assign_all(env, project, plan, &policy->settings);
	STRV_EACH(entry, &plan->variables) {
		AUTO_FREE char *name = xstrndup(entry, strcspn(entry, "="));

		env_set(env, name, strchr(entry, '=') + 1);
	}
	env_set(env, "PROJBOX", plan->run_id);
	env_set(env, AGENT_VARIABLE, project->agent ? project->agent->name : NULL);
	mend_git_pairs(env);
	if (plan->platform == PLATFORM_MACOS)
		name_roots(env, project, plan);
	if (plan->platform == PLATFORM_MACOS && plan->clone)
		lead_to_copy(env, plan);
	if (lending_add_tools(env, project, policy, plan, err) < 0 ||
	    shims_add(env, &git, project, policy, plan, err) < 0)
		return -1;
	monitor_environment(monitor, proxy_port, env, &git);
	/* In the background it would be killed with the run, and leave its locks. */
	gitconfig_add(&git, "gc.autoDetach", "false");
	gitconfig_add(&git, "maintenance.autoDetach", "false");
	add_git_settings(&own, &project->repo, plan);
	if (lending_set_up(env, &own, project, policy, plan, err) < 0 ||
	    ignore_hidden_files(&own, &project->repo, plan, err) < 0 ||
	    include_settings(&git, &own, &project->repo, plan, err) < 0)
		return -1;
	export_git_settings(env, &git);
	if (project->agent && !project->options->quiet)
		mcp_servers_warn(env, project, policy, plan);
	return 0;
}
