#include "cli/hook/hook.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/embedded.h"
#include "base/output.h"
#include "base/path.h"
#include "base/text.h"
#include "cli/args.h"
#include "cli/commands.h"
#include "repo/hooks.h"
#include "repo/reader.h"

/* In a hooks directory outside the repository: those that use it, one git directory a line. */
#define USERS_FILE "projbox-repositories"

enum place {
	PLACE_OWN,     /* in the git directory, or husky's, which git ignores */
	PLACE_SHARED,  /* elsewhere, so other repositories may use it too */
	PLACE_FOREIGN, /* a checkout's files, or not writable: the user adds the lines */
};

static enum place classify(const struct repo *repo, const char *dir)
{
	AUTO_FREE char *ignore_file = path_join(dir, ".gitignore");

	if (path_below(dir, repo->common_dir))
		return PLACE_OWN;
	if (path_below(dir, repo->root)) {
		bool is_ignored =
			file_first_line_is(ignore_file, "*") && !reader_is_tracked(repo, dir);

		return is_ignored ? PLACE_OWN : PLACE_FOREIGN;
	}
	if (!strcmp(dir, "/") || !file_is_dir(dir) || access(dir, W_OK) < 0 ||
	    repo_is_in_checkout(dir, "/"))
		return PLACE_FOREIGN;
	return PLACE_SHARED;
}

static void add_submodules(struct strv *worktrees, const char *parent)
{
	AUTO_GITCONFIG struct gitconfig modules = { 0 };

	gitconfig_read_plain(&modules, parent, ".gitmodules");
	GITCONFIG_EACH(setting, &modules) {
		AUTO_FREE char *name = gitconfig_subsection(setting->key, "submodule", "path");
		AUTO_FREE char *joined = path_join(parent, setting->value);
		AUTO_FREE char *path = path_real(joined);

		if (name && path_below(path, parent) && file_exists_in(path, ".git"))
			strv_add_new(worktrees, path);
	}
}

static int write_guard(const char *dir, struct error *err)
{
	AUTO_FREE char *path = path_join(dir, HOOKS_GUARD);

	return file_save_exact(path, BUF_OF(embedded_text("hooks/guard.sh")), 0644, err);
}

/*
 * A command that runs the guard in the state directory. A sandbox hides that, so there it does
 * nothing. An agent's has no `$`, which Gemini CLI would expand in its settings. git's runs many
 * times for a commit, so it starts no second shell; git appends the arguments to its `:`.
 */
static char *guard_command(const struct state *state, const char *agent)
{
	AUTO_FREE char *name = agent ? text_shell_word(agent) : NULL;
	AUTO_FREE char *path = path_join(state->root, HOOKS_GUARD);
	AUTO_FREE char *word = text_shell_word(path);
	AUTO_FREE char *run = agent ? xasprintf("sh %s tool %s", word, name)
				    : xasprintf("{ set -- declared \"$@\"; . %s; }; :", word);

	return xasprintf("! true 2>/dev/null <%s || %s", word, run);
}

/*
 * Adds or removes the repository in a shared directory's list. Returns 1 if any is left, 0 if none
 * is, or -1.
 */
static int note_user(const struct repo *repo, const char *dir, bool uses, struct error *err)
{
	AUTO_FREE char *path = path_join(dir, USERS_FILE);
	AUTO_BUF struct buf before = { 0 };
	AUTO_BUF struct buf after = { 0 };
	AUTO_STRV struct strv users = { 0 };

	if (file_read(&before, path, MIB, err) < 0 && !file_was_missing(err))
		return -1;
	strv_split(&users, buf_str(&before), "\n");
	STRV_EACH(user, &users)
		if (!path_same(user, repo->common_dir))
			buf_addf(&after, "%s\n", user);
	if (uses)
		buf_addf(&after, "%s\n", repo->common_dir);
	if (!after.len)
		return file_remove_exact(path, err);
	return file_save_exact(path, &after, 0644, err) < 0 ? -1 : 1;
}

/* A step for one checkout. It returns 0, 1 if the user has something left to do, or -1. */
typedef int checkout_step(const struct repo *, const struct state *, struct error *);

static int step_in(const struct repo *top, const char *worktree, checkout_step *step,
		   const struct state *state, struct error *err)
{
	AUTO_REPO struct repo repo = { 0 };

	if (chdir(worktree) < 0)
		return error_errno(err, "cannot enter %s", worktree);
	int opened = repo_open(&repo, state_trusts, err);
	if (chdir(top->cwd) < 0)
		return error_errno(err, "cannot return to %s", top->cwd);
	if (opened < 0)
		return -1;
	if (!path_below(repo.common_dir, top->common_dir) &&
	    !path_below(repo.common_dir, top->root))
		return error_set(err, "%s belongs to another repository", worktree);
	return step(&repo, state, err);
}

/* Takes the step in the repository, then in each submodule. A broken one does not stop the rest. */
static int step_everywhere(const struct repo *repo, checkout_step *step, const struct state *state,
			   struct error *err)
{
	AUTO_STRV struct strv worktrees = { 0 };
	int result = step(repo, state, err);

	if (result < 0)
		return -1;
	strv_add(&worktrees, repo->root);
	for (size_t i = 0; i < worktrees.len; i++)
		add_submodules(&worktrees, worktrees.items[i]);
	for (size_t i = 1; i < worktrees.len; i++) {
		int own = step_in(repo, worktrees.items[i], step, state, err);

		if (own < 0)
			notice("skipped a submodule: %s", err->text);
		result = result || own;
	}
	return result;
}

/* Returns how many hooks the user has to edit, or -1. */
static int install_files(const struct repo *repo, const char *dir, struct error *err)
{
	enum place place = classify(repo, dir);
	int left = 0;

	if (place == PLACE_SHARED && note_user(repo, dir, true, err) < 0)
		return -1;
	if (place != PLACE_FOREIGN && write_guard(dir, err) < 0)
		return -1;
	for (const char *const *name = hooks_names; *name; name++) {
		int result = place == PLACE_FOREIGN ? 1 : hook_file_add(dir, *name, err);

		if (result < 0)
			return -1;
		if (result && !hooks_call_guard(dir, *name)) {
			hook_advise_lines(repo, dir, *name);
			left++;
		}
	}
	return left;
}

static int install_checkout(const struct repo *repo, const struct state *state, struct error *err)
{
	AUTO_FREE char *dir = hooks_dir(repo);
	AUTO_FREE char *pretty = path_pretty(dir, repo->home);
	AUTO_FREE char *command = guard_command(state, NULL);

	if (hook_config_set(repo, command, err) < 0)
		return -1;
	/* In a new worktree husky has not run yet. Its directory is made ignored, as by husky. */
	if (hook_dir_is_huskys(repo, dir) && !file_exists(dir)) {
		AUTO_FREE char *ignore_file = path_join(dir, ".gitignore");

		if (file_save_exact(ignore_file, BUF_OF("*"), 0644, err) < 0)
			return -1;
	}
	if (file_exists(dir) && (!file_is_dir(dir) || !strcmp(dir, "/"))) {
		notice("core.hooksPath turns hook files off; only a git that reads hooks from its "
		       "config will run the hook");
		return 1;
	}
	int left = install_files(repo, dir, err);
	if (left < 0)
		return -1;
	hook_advise_upkeep(repo, dir);
	fflush(stdout);
	if (left)
		notice("the hook is declared in git's config, but older git needs the lines above: "
		       "projbox cannot safely edit those files in %s",
		       pretty);
	else
		notice("installed the hook in %s: an agent outside a sandbox cannot commit or push",
		       pretty);
	if (hooks_turned_off(repo))
		notice("it is turned off; turn it on with: git config projbox.hook true");
	return left > 0;
}

int hook_install(const struct repo *repo, const struct state *state, struct error *err)
{
	AUTO_CLOSE int lock = state_lock(state, err);

	if (lock < 0 || write_guard(state->root, err) < 0)
		return -1;
	return step_everywhere(repo, install_checkout, state, err);
}

static int uninstall_files(const struct repo *repo, const char *dir, struct error *err)
{
	AUTO_FREE char *guard = path_join(dir, HOOKS_GUARD);
	enum place place = classify(repo, dir);
	int others = place == PLACE_SHARED ? note_user(repo, dir, false, err) : 0;

	if (others > 0)
		notice("left the lines in %s, for other repositories; here they do nothing", dir);
	if (others || place == PLACE_FOREIGN)
		return others < 0 ? -1 : 0;
	for (const char *const *name = hooks_names; *name; name++)
		if (hook_file_remove(dir, *name, err) < 0)
			return -1;
	return file_remove_exact(guard, err);
}

static int set_agents(const struct repo *repo, const struct state *state, bool add,
		      struct error *err)
{
	struct presets presets = { 0 };

	if (presets_load(&presets, state->config_dir, false, err) < 0)
		return -1;
	PRESETS_EACH(preset, &presets) {
		const struct setting *line = settings_last(&preset->settings, KEY_BEFORE_TOOL);

		if (!line)
			continue;
		AUTO_FREE char *command = add ? guard_command(state, preset->name) : NULL;
		AUTO_FREE char *path = hook_agent_path(line->parts, repo->home);
		AUTO_FREE char *pretty = path_pretty(path, repo->home);
		bool had = hook_agent_has(line->parts, repo->home);

		if (hook_agent_set(line->parts, repo->home, command, err) < 0)
			return -1;
		if (add || had)
			notice("%s %s's before-tool hook in %s", add ? "installed" : "removed",
			       line->parts->path, pretty);
	}
	return 0;
}

/* core.hooksPath may have been set since the hook went into the usual place. */
static int uninstall_checkout(const struct repo *repo, const struct state *state, struct error *err)
{
	AUTO_FREE char *dir = hooks_dir(repo);
	AUTO_FREE char *named = path_join(repo->common_dir, "hooks");
	AUTO_FREE char *usual = path_real(named);

	(void)state;
	if (hook_config_set(repo, NULL, err) < 0 || uninstall_files(repo, dir, err) < 0)
		return -1;
	return path_same(dir, usual) ? 0 : uninstall_files(repo, usual, err);
}

static void print_row(const char *name, bool present, bool wanted, const char *path,
		      const char *home)
{
	AUTO_FREE char *pretty = path_pretty(path, home);
	const char *absent = wanted ? "missing" : "optional";

	output_line("%-22s %-10s %s", name, present ? "installed" : absent, pretty);
}

static int list_checkout(const struct repo *repo, const struct state *state, struct error *err)
{
	AUTO_FREE char *dir = hooks_dir(repo);
	AUTO_FREE char *config = path_join(repo->common_dir, "config");
	bool has_guard = file_exists_in(dir, HOOKS_GUARD) || classify(repo, dir) == PLACE_FOREIGN;
	bool whole = hooks_declared(repo) && file_exists_in(state->root, HOOKS_GUARD);

	(void)err;
	print_row("git config", whole, true, config, repo->home);
	for (const char *const *name = hooks_names; *name; name++) {
		AUTO_FREE char *path = path_join(dir, *name);
		bool present = (has_guard && hooks_call_guard(dir, *name)) ||
			       hook_husky_calls_guard(repo, dir, *name);

		print_row(*name, present, true, path, repo->home);
		whole = whole && present;
	}
	return !whole;
}

static int status(const struct repo *repo, const struct state *state, bool agents,
		  struct error *err)
{
	AUTO_FREE char *dir = hooks_dir(repo);
	bool whole = step_everywhere(repo, list_checkout, state, err) == 0;
	struct presets presets = { 0 };

	if (presets_load(&presets, state->config_dir, false, err) < 0)
		return -1;
	PRESETS_EACH(preset, &presets) {
		const struct setting *line = settings_last(&preset->settings, KEY_BEFORE_TOOL);

		if (!line)
			continue;
		AUTO_FREE char *path = hook_agent_path(line->parts, repo->home);
		bool present = file_exists_in(state->root, HOOKS_GUARD) &&
			       hook_agent_has(line->parts, repo->home);

		print_row(line->parts->path, present, agents, path, repo->home);
		whole = whole && (present || !agents);
	}
	if (hooks_turned_off(repo))
		puts("Turned off. To turn it on: git config projbox.hook true");
	else if (!whole)
		printf("To install what is missing: projbox hook install%s\n",
		       agents ? " --agents" : "");
	if (classify(repo, dir) == PLACE_FOREIGN && path_below(dir, repo->root) &&
	    !hook_dir_is_huskys(repo, dir))
		for (const char *const *name = hooks_names; *name; name++)
			if (!hooks_call_guard(dir, *name))
				hook_advise_lines(repo, dir, *name);
	hook_advise_upkeep(repo, dir);
	return !whole || hooks_turned_off(repo);
}

int command_hook(struct invocation *call, struct error *err)
{
	const char *action = *call->words ? *call->words : "";
	bool installs = !strcmp(action, "install"), lists = !strcmp(action, "status");
	bool agents = args_has(call, "--agents");
	AUTO_REPO struct repo repo = { 0 };
	struct state state = { 0 };

	if (!installs && !lists && strcmp(action, "uninstall") != 0) {
		error_set(err, *action ? "'hook' has no action '%s'" : "'hook' needs an action",
			  action);
		return error_hint(err, "use: projbox hook install|uninstall|status [--agents]");
	}
	if (repo_open(&repo, state_trusts, err) < 0 || state_open(&state, &repo, err) < 0)
		return -1;
	if (lists)
		return status(&repo, &state, agents, err);
	int result = installs ? hook_install(&repo, &state, err)
			      : step_everywhere(&repo, uninstall_checkout, &state, err);
	if (result < 0)
		return -1;
	if (!installs)
		notice("removed the hook from this repository");
	return agents && set_agents(&repo, &state, installs, err) < 0 ? -1 : result;
}
