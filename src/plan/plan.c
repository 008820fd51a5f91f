#include "plan/plan.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "base/glob.h"
#include "base/path.h"
#include "base/text.h"
#include "plan/dependencies.h"
#include "plan/git_locks.h"
#include "plan/hidden.h"
#include "plan/macos.h"
#include "plan/mistakes.h"
#include "plan/named.h"
#include "plan/overlays.h"
#include "plan/private_copy.h"
#include "plan/tool_settings.h"
#include "plan/visible.h"
#include "policy/limits.h"
#include "repo/gitdir.h"
#include "repo/reader.h"

static void make_writable(struct plan *plan, const char *path, const char *what)
{
	const struct path_rule *now = path_rules_governing(plan, path);

	/* On macOS a rule of its own stops renames, and allows sockets in it below /tmp. */
	if (now->access != ACCESS_WRITE || now->kind == PATH_SCRATCH ||
	    plan->platform == PLATFORM_MACOS)
		path_rules_set(plan, path, ACCESS_WRITE, ORIGIN_BUILT_IN(what));
}

/* A repository may not ask for the home, or for anything that the presets hide. */
static int check_repo_writes(const struct plan *plan, const struct project *project,
			     const struct policy *policy, struct error *err)
{
	SETTINGS_EACH(setting, &policy->proposal, KEY_WRITE) {
		AUTO_FREE char *path = project_resolve(project, setting->value);
		const struct path_rule *covered = path_rules_governing(plan, path);
		bool covers_home = path_below(plan->home, path) != NULL;

		if (covered->access != ACCESS_HIDDEN || covered->restriction == RESTRICTION_HOME)
			covered = NULL;
		for (size_t i = 0; !covered && i < plan->rule_count; i++)
			if (plan->rules[i].access == ACCESS_HIDDEN &&
			    plan->rules[i].restriction != RESTRICTION_HOME &&
			    path_below(plan->rules[i].path, path))
				covered = &plan->rules[i];
		if ((!covers_home && !covered) || path_below(path, plan->root))
			continue;
		error_set(err,
			  "%s: 'write = %s' covers %s, so it is for the user to set, not for a "
			  "repository",
			  setting->source, setting->value,
			  covers_home ? "the home" : covered->path);
		return error_hint(err, "name a narrower directory, or move the line to "
				       "~/.config/projbox/config.ini");
	}
	return 0;
}

/* `all_links` gets the links on the way to what the line grants. */
static int grant(struct plan *plan, const struct project *project, const struct setting *setting,
		 enum access access, struct strv *all_links, struct error *err)
{
	AUTO_STRV struct strv links = { 0 };
	AUTO_FREE char *path = project_path(project, setting->value);
	AUTO_FREE char *real = path_resolve(path, &links, err);
	struct origin origin = { setting->text, setting->source, setting->layer, RESTRICTION_NONE };

	if (!real)
		return error_at(err, setting->source);
	bool is_kernels = path_below(real, "/proc") || path_below(real, "/sys");
	bool is_device = path_below(real, "/dev") && !path_below(real, "/dev/shm");
	if (!strcmp(real, "/") || path_below(real, project->state.root) || is_kernels ||
	    (is_device && setting->key != KEY_DEVICE)) {
		error_set(err, "%s: '%s' would undo the sandbox", setting->source, setting->text);
		return error_hint(err, "name a narrower path; devices take the key 'device'");
	}
	strv_add_all(all_links, strv_items(&links));
	visible_show_links(plan, &links, origin);
	if (setting->key == KEY_SOCKET)
		strv_add(&plan->sockets, real);
	if (setting->key == KEY_DEVICE) {
		strv_add(&plan->devices, real);
		return 0;
	}
	const struct path_rule *now = path_rules_governing(plan, real);
	if (now->access < access || now->kind == PATH_SCRATCH)
		path_rules_set(plan, real, access, origin);
	if (setting->key == KEY_WRITE && !file_exists(real) && !path_below(real, plan->root))
		strv_add(&plan->directories, real);
	if (setting->key == KEY_REAL_STATE && !file_is_dir(real))
		strv_add(&plan->prefixes, real);
	return 0;
}

/* A link in a writable place would let the agent choose what the next launch grants. */
static int check_granted_links(const struct plan *plan, const struct strv *links, struct error *err)
{
	STRV_EACH(link, links) {
		const struct path_rule *rule = path_rules_governing(plan, link);

		if (rule->access != ACCESS_WRITE && !path_below(link, plan->root))
			continue;
		error_set(
			err,
			"a granted path leads through the link %s, which the agent could redirect",
			link);
		return error_hint(err, "name the real path in the 'write' or 'read' line");
	}
	return 0;
}

/*
 * Trusted programs were chosen from the writable roots as resolved earlier. If a link has changed
 * since, the plan could make one of them writable.
 */
static int check_writable(const struct plan *plan, const struct project *project, struct error *err)
{
	for (size_t i = 0; i < plan->rule_count; i++) {
		const struct path_rule *rule = &plan->rules[i];

		if (rule->access != ACCESS_WRITE || rule->kind == PATH_SCRATCH ||
		    path_below_any(rule->path, &project->writable.roots))
			continue;
		error_set(err, "%s: '%s' changed its place during the launch", rule->source,
			  rule->rule);
		return error_hint(err, "start projbox again");
	}
	return 0;
}

static void add_worktree_and_state(struct plan *plan, const struct project *project,
				   bool has_private_state)
{
	const struct origin own = ORIGIN_BUILT_IN("projbox's own state");

	make_writable(plan, project->repo.root, "the worktree");
	make_writable(plan, project->repo.common_dir, "the git directory");
	path_rules_limit(plan, project->state.root, ACCESS_HIDDEN, own);
	path_rules_limit(plan, project->state.cache_root, ACCESS_HIDDEN, own);
	path_rules_add_own_dir(plan, project->state.cache, ACCESS_WRITE, "the project's caches");
	path_rules_add_own_dir(plan, plan->shared_dir, ACCESS_READ, "files made for the run");
	path_rules_add_own_dir(plan, plan->copies_dir, ACCESS_WRITE, "private git config");
	if (has_private_state)
		path_rules_add_own_dir(plan, project->agent_state, ACCESS_WRITE,
				       "the agent's private state");
}

/*
 * Restricts all of a directory that cannot be searched for matches. Otherwise the agent could
 * remove its permissions in one run, and restore them in the next to reach what it holds.
 */
static void limit_unsearched(struct plan *plan, const char *dir, enum access access,
			     struct origin origin)
{
	AUTO_FREE char *blocked = path_blocked_by(dir);
	AUTO_FREE char *real = path_real(blocked ? blocked : dir);
	AUTO_FREE char *word = text_shell_word(real);
	enum access now = path_rules_governing(plan, real)->access;
	bool can_chmod = now == ACCESS_COPY || path_rules_is_writable(plan, real);

	if (now <= access || (!can_chmod && faccessat(AT_FDCWD, real, X_OK, 0) < 0))
		return;
	path_rules_limit(plan, real, access, origin);
	strv_take(&plan->warnings,
		  xasprintf("'%s' holds for all of %s, which cannot be searched; to narrow that: "
			    "chmod u+rx %s",
			    origin.rule, real, word));
}

static void limit(struct plan *plan, const char *path, enum access access, struct origin origin)
{
	AUTO_STRV struct strv links = { 0 };
	AUTO_FREE char *blocked = NULL;
	AUTO_FREE char *resolved = path_examine(path, &links, &blocked, IGNORE_ERROR);
	AUTO_FREE char *real = resolved ? gitdir_config_name(resolved) : NULL;

	if (blocked)
		limit_unsearched(plan, blocked, access, origin);
	/* Were a link replaced, the next launch would protect something else. */
	STRV_EACH(link, &links)
		path_rules_limit(plan, link, ACCESS_READ, origin);
	if (!real || !strcmp(real, "/"))
		return;
	path_rules_limit(plan, real, access, origin);
	if (access == ACCESS_HIDDEN && origin.layer != LAYER_PRESET)
		strv_add(&plan->user_hidden.paths, real);
	if (path_below(real, plan->root) && file_exists(real))
		strv_add(&plan->restricted, real);
}

/* Seatbelt matches the pattern itself. That covers neither a link's target nor a moved parent. */
static void limit_match(struct plan *plan, const char *match, enum access access,
			struct origin origin)
{
	AUTO_FREE char *real = plan->platform == PLATFORM_MACOS ? path_real(match) : NULL;

	if (!real || path_rules_decide(plan, real).access > access || !path_same(real, match)) {
		limit(plan, match, access, origin);
		return;
	}
	strv_take(&plan->pinned, path_parent(real));
	if (path_below(real, plan->root))
		strv_add(&plan->restricted, real);
}

static int limit_all(struct plan *plan, const struct project *project,
		     const struct setting *setting, struct error *err)
{
	enum access access = setting->key == KEY_READONLY ? ACCESS_READ : ACCESS_HIDDEN;
	struct origin origin = { setting->text, setting->source, setting->layer,
				 setting->key == KEY_HIDE ? RESTRICTION_HIDE
							  : RESTRICTION_READONLY };
	AUTO_GLOB_RESULT struct glob_result found = { 0 };
	const char *glob = NULL;
	AUTO_FREE char *fixed =
		glob_has_magic(setting->value) ? glob_split(setting->value, &glob) : NULL;
	AUTO_FREE char *path = project_path(project, fixed ? fixed : setting->value);

	if (setting->key == KEY_BLANK)
		origin.restriction = RESTRICTION_BLANK;
	if (!glob) {
		if (setting->layer != LAYER_PRESET || setting->key != KEY_HIDE)
			limit(plan, path, access, origin);
		return 0;
	}
	struct path_pattern pattern = { path_real(path), xstrdup(glob), access, origin };
	*ARRAY_PUSH(plan->patterns, plan->pattern_count) = pattern;
	if (reader_expand_glob(&project->repo, &plan->checkouts, &found, pattern.dir, glob, err) <
	    0)
		return error_at(err, setting->source);
	/* Names such as app/[id]/ read as patterns, and are meant as they are written. */
	mem_replace(&path, project_path(project, setting->value));
	if (file_exists(path))
		strv_add(&found.matches, path);
	if (found.matches.len + found.unsearched.len > PLAN_MAX_MATCHES) {
		error_set(err, "%s: '%s' matches over %d files", setting->source, setting->text,
			  PLAN_MAX_MATCHES);
		return error_hint(err, "name the directories that hold them instead");
	}
	STRV_EACH(dir, &found.unsearched)
		limit_unsearched(plan, dir, access, origin);
	STRV_EACH(match, &found.matches)
		limit_match(plan, match, access, origin);
	return 0;
}

static int add_restriction(struct plan *plan, const struct project *project,
			   const struct setting *setting, struct error *err)
{
	AUTO_STRV struct strv meant = { 0 };

	mistakes_reread_path(&meant, plan, project, setting);
	for (size_t i = 0; i < meant.len; i++) {
		struct setting reread = *setting;

		reread.value = meant.items[i];
		if (reread.key != KEY_READONLY)
			path_set_add(&plan->user_hidden, project, &reread);
		if (limit_all(plan, project, &reread, err) < 0)
			return -1;
	}
	return limit_all(plan, project, setting, err);
}

static int check_visible(const struct plan *plan, const char *path, const char *what,
			 struct error *err)
{
	struct path_verdict verdict = path_rules_decide(plan, path);

	if (verdict.access != ACCESS_HIDDEN)
		return 0;
	error_set(err, "%s: '%s' hides %s", verdict.origin.source, verdict.origin.rule, what);
	return error_hint(err,
			  "narrow that line; if it is in " POLICY_FILE ", then run: projbox trust");
}

/* Each step may override the one before, so that the user's restrictions have the last word. */
static int build(struct plan *plan, const struct project *project, const struct policy *policy,
		 struct error *err)
{
	static const enum key_id readable[] = { KEY_READ, KEY_SOCKET, KEY_DEVICE };
	AUTO_STRV struct strv links = { 0 };
	AUTO(overlays_release) struct places places = { 0 };
	bool has_private_state =
		project->agent && settings_is(&policy->settings, KEY_STATE, "project");

	visible_add_base(plan, policy);
	if (plan->platform == PLATFORM_MACOS)
		macos_add_temps(plan, &project->writable, &policy->settings);
	hidden_add(plan, project, policy);
	overlays_show(&places, plan, project, policy);
	visible_add_tools(plan, project, policy);
	if (check_repo_writes(plan, project, policy, err) < 0)
		return -1;
	for (size_t i = 0; i < ARRAY_LEN(readable); i++)
		SETTINGS_EACH(line, &policy->settings, readable[i])
			if (grant(plan, project, line, ACCESS_READ, &links, err) < 0)
				return -1;
	SETTINGS_EACH(line, &project->writable.lines, KEY_ANY)
		if (grant(plan, project, line, ACCESS_WRITE, &links, err) < 0)
			return -1;
	dependencies_show(plan, project, policy);
	add_worktree_and_state(plan, project, has_private_state);
	if (hidden_show_tracked(plan, project, err) < 0)
		return -1;
	if (has_private_state)
		named_add(plan, project);
	if (plan->platform == PLATFORM_MACOS)
		macos_add(plan, policy);
	if (check_granted_links(plan, &links, err) < 0 || check_writable(plan, project, err) < 0 ||
	    git_locks_add(plan, project, err) < 0)
		return -1;
	if (plan->platform == PLATFORM_LINUX)
		overlays_add(&places, plan, project, policy);
	if (plan->platform == PLATFORM_LINUX && has_private_state)
		named_link_state(plan, project);
	visible_seal_scratch(plan);
	path_set_add_user_hidden(&plan->user_hidden, project, &policy->settings);
	SETTINGS_EACH(setting, &policy->settings, KEY_ANY)
		if ((setting->key == KEY_HIDE || setting->key == KEY_READONLY) &&
		    add_restriction(plan, project, setting, err) < 0)
			return -1;
	/* What is hidden already stays so, whatever the order of the lines. */
	SETTINGS_EACH(setting, &policy->settings, KEY_BLANK)
		if (add_restriction(plan, project, setting, err) < 0)
			return -1;
	mistakes_warn(plan, project, policy);
	tool_settings_show(plan, project, policy);
	overlays_pin_settings(plan, project, policy);
	if (check_visible(plan, plan->cwd, "the working directory", err) < 0)
		return -1;
	return check_visible(plan, project->repo.git_dir, "the git directory", err);
}

int plan_build(struct plan *plan, const struct project *project, const struct policy *policy,
	       enum platform platform, const char *run_id, struct error *err)
{
	*plan = (struct plan){
		.platform = platform,
		.home = xstrdup(project->repo.home),
		.root = xstrdup(project->repo.root),
		.cwd = xstrdup(project->repo.cwd),
		.run_id = xstrdup(run_id),
		.run_dir = xasprintf("%s/runs/%s", project->state.dir, run_id),
		.temp_dir = xstrdup("/tmp"),
		.observes = project->options->explains,
		.guards_packs = platform == PLATFORM_LINUX && limits_undo_keep(&policy->settings),
		.max_processes = limits_get(&policy->settings, KEY_PROCESSES).value,
		.max_tmp_bytes = limits_get(&policy->settings, KEY_TMP).value,
		.layers_dir = xasprintf("%s/" PLAN_LAYERS "/%s", project->state.cache_root,
					path_base(project->state.dir)),
	};
	plan->layer_set = path_same(project->repo.git_dir, project->repo.common_dir)
				  ? NULL
				  : text_digest(path_base(project->repo.git_dir));
	plan->shared_dir = path_join(plan->run_dir, "shared");
	plan->copies_dir = path_join(plan->run_dir, "git");
	plan->local_port_count = policy_local_ports(&policy->allow, plan->local_ports, 0);
	if (policy_check_local_ports(policy, err) < 0 ||
	    private_copy_choose(plan, project, policy, err) < 0 ||
	    build(plan, project, policy, err) < 0)
		return -1;
	return plan->clone ? private_copy_finish(plan, err) : 0;
}

int plan_check_proposal(const struct project *project, const struct policy *policy,
			enum platform platform, struct error *err)
{
	struct plan plan = { .platform = platform,
			     .home = xstrdup(project->repo.home),
			     .root = xstrdup(project->repo.root) };

	visible_add_base(&plan, policy);
	hidden_add(&plan, project, policy);
	return check_repo_writes(&plan, project, policy, err);
}
