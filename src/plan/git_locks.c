#include "plan/git_locks.h"

#include <string.h>

#include "base/os.h"
#include "base/path.h"
#include "plan/packs.h"
#include "plan/path_rules.h"
#include "plan/private_copy.h"
#include "policy/seed/ssh_alias.h"
#include "repo/gitdir.h"
#include "repo/reader.h"
#include "repo/scopes.h"
#include "verdict/verdict.h"

#define MAX_LINKED_ROUNDS 4
#define MAX_NESTED 200
#define MADE_WORKTREES "made-worktrees"
#define NESTED_LOGINS "nested-logins"

static void lock_name(struct plan *plan, const char *path, const char *what)
{
	if (path_rules_governing(plan, path)->access != ACCESS_WRITE ||
	    (plan->clone && path_below_any(path, &plan->checkouts)))
		return;
	struct path_rule *rule = path_rules_limit(plan, path, ACCESS_READ, ORIGIN_BUILT_IN(what));
	if (rule)
		rule->locked = true;
}

/* Locks what path leads to, and each link on the way there. */
static int lock(struct plan *plan, const char *path, const char *what, struct error *err)
{
	AUTO_STRV struct strv links = { 0 };
	AUTO_FREE char *blocked = NULL;
	AUTO_FREE char *real = path_examine(path, &links, &blocked, err);

	if (!real)
		return -1;
	if (blocked && path_rules_is_writable(plan, blocked))
		return dir_refuse_unsearchable(blocked, err);
	STRV_EACH(link, &links)
		lock_name(plan, link, what);
	lock_name(plan, real, what);
	return 0;
}

static int lock_all(struct plan *plan, const struct strv *paths, const char *what,
		    struct error *err)
{
	STRV_EACH(path, paths)
		if (lock(plan, path, what, err) < 0)
			return -1;
	return 0;
}

/*
 * git inside saves its config by renaming over a private copy. On macOS the shim redirects only the
 * shared file. On Linux the file is about to become a link, if it is none yet, so it will exist.
 */
static int lock_config(struct plan *plan, const char *dir, const char *name, struct error *err)
{
	AUTO_FREE char *config = path_join(dir, name), *lock_file = xasprintf("%s.lock", config);
	AUTO_FREE char *resolved = path_real(config);
	AUTO_FREE char *real = gitdir_config_name(resolved);
	size_t before = plan->rule_count;

	if (lock(plan, config, LOCKS_CONFIG, err) < 0)
		return -1;
	struct path_rule *rule = (struct path_rule *)path_rules_governing(plan, real);
	bool has_copy = plan->platform == PLATFORM_LINUX
				? file_exists(real) || path_same(real, config)
				: file_exists(real) && !strcmp(path_base(real), "config");

	if (has_copy && plan->rule_count > before && rule->locked && path_same(rule->path, real)) {
		rule->kind = PATH_CONFIG;
		mem_replace(&rule->copy, xasprintf("%s/%zu", plan->copies_dir, plan->rule_count));
	}
	/* git outside writes the new text there, before it renames that. */
	if (plan->platform == PLATFORM_MACOS)
		path_rules_limit(plan, lock_file, ACCESS_READ, ORIGIN_BUILT_IN(LOCKS_CONFIG));
	return 0;
}

static int lock_git_dir(struct plan *plan, const char *dir, struct error *err)
{
	AUTO_FREE char *commondir = path_join(dir, "commondir");
	AUTO_FREE char *gitdir = path_join(dir, "gitdir");
	AUTO_FREE char *hooks = path_join(dir, "hooks");

	if (plan->platform == PLATFORM_LINUX) {
		AUTO_FREE char *locked = path_join(dir, GITDIR_LOCKED);
		struct path_rule *rule = path_rules_set(plan, locked, ACCESS_HIDDEN,
							ORIGIN_BUILT_IN("the real git config"));

		rule->kind = PATH_REAL_CONFIG;
		rule->locked = true;
	}
	if (lock_config(plan, dir, "config.worktree", err) < 0 ||
	    lock(plan, commondir, "locked git directory link", err) < 0)
		return -1;
	if (file_exists(commondir))
		return lock(plan, gitdir, "locked git directory link", err);
	/* A mount needs something to stand on. */
	if (!file_exists(hooks))
		strv_add(&plan->directories, hooks);
	if (lock_config(plan, dir, "config", err) < 0)
		return -1;
	return lock(plan, hooks, "locked git hooks", err);
}

static void list_includes(struct strv *files, const struct repo *repo, const struct strv *git_dirs)
{
	strv_add_all(files, strv_items(&repo->config_files));
	STRV_EACH(dir, git_dirs) {
		AUTO_FREE char *config = path_join(dir, "config");
		AUTO_FREE char *per_worktree = path_join(dir, "config.worktree");

		if (!path_same(dir, repo->common_dir))
			scopes_list_includes(files, config, repo);
		if (!path_same(dir, repo->git_dir))
			scopes_list_includes(files, per_worktree, repo);
	}
}

static int lock_git(struct plan *plan, const struct repo *repo, const struct gitdirs *dirs,
		    struct error *err)
{
	AUTO_STRV struct strv includes = { 0 };

	STRV_EACH(dir, &dirs->unsearched)
		if (path_rules_is_writable(plan, dir))
			return dir_refuse_unsearchable(dir, err);
	STRV_EACH(other, &dirs->others)
		if (!strv_has(&dirs->own, other))
			lock_name(plan, other, LOCKS_OTHER_WORKTREE);
	STRV_EACH(dir, &dirs->own) {
		AUTO_FREE char *real = path_real(dir);

		if (path_rules_governing(plan, real)->access == ACCESS_WRITE &&
		    strv_add_new(&plan->git_dirs, real) && lock_git_dir(plan, real, err) < 0)
			return -1;
	}
	STRV_EACH(pointer, &dirs->pointers)
		lock_name(plan, pointer, "locked .git entry");
	list_includes(&includes, repo, &dirs->own);
	return lock_all(plan, &includes, LOCKS_CONFIG, err);
}

/* Each may be a link into the worktree, when that is the user's dotfiles. */
static int lock_own_config(struct plan *plan, const struct project *project, struct error *err)
{
	AUTO_FREE char *presets = path_join(project->state.config_dir, "presets");
	AUTO_STRV struct strv paths = { 0 };
	const char *dirs[] = { presets, project->state.config_dir, SYSTEM_CONFIG_DIR };

	for (size_t i = 0; i < ARRAY_LEN(dirs); i++)
		if (dir_list(&paths, dirs[i]) < 0)
			return dir_refuse_unsearchable(dirs[i], err);
	strv_add(&paths, project->state.config_dir);
	strv_add(&paths, SYSTEM_CONFIG_DIR);
	AUTO_FREE char *real = path_real(project->state.config_dir);
	if (path_rules_is_writable(plan, real) && !file_exists(real))
		strv_add(&plan->directories, real);
	return lock_all(plan, &paths, "projbox's own configuration", err);
}

/* The supervisor runs ssh whenever the agent asks, and ssh runs what its settings say. */
static int lock_ssh_config(struct plan *plan, const struct project *project, struct error *err)
{
	AUTO_STRV struct strv files = { 0 }, named = { 0 };

	ssh_list_config(&files, &named, project);
	strv_add_all(&files, strv_items(&named));
	STRV_EACH(file, &files) {
		AUTO_FREE char *real = path_real(file);

		if (!path_below(plan->root, real) && lock(plan, file, "locked ssh config", err) < 0)
			return -1;
	}
	return 0;
}

static void warn_of_unguarded(struct plan *plan, const struct path_rule *rule)
{
	AUTO_STRV struct strv entries = { 0 };

	if (path_below(rule->path, plan->root) || dir_list(&entries, rule->path) < 0)
		return;
	STRV_EACH(entry, &entries)
		if (file_exists_in(entry, ".git") && !strv_has(&plan->checkouts, entry)) {
			strv_take(&plan->warnings,
				  xasprintf("'%s' holds checkouts, such as %s, which get neither "
					    "guards nor undo; to give one both, name it in a "
					    "'write' line",
					    rule->rule, path_base(entry)));
			return;
		}
}

/* Android's `repo` links these to a store that checkouts share, which only the user can grant. */
static void warn_of_links(struct plan *plan, const struct repo *repo)
{
	static const char *const names[] = { "objects", "refs", "logs" };

	for (size_t i = 0; i < ARRAY_LEN(names); i++) {
		AUTO_FREE char *link = path_join(repo->common_dir, names[i]);
		AUTO_FREE char *real = file_is_link(link) ? path_real(link) : NULL;

		if (!real || path_rules_is_writable(plan, real))
			continue;
		AUTO_FREE char *pretty = path_pretty(link, plan->home);
		AUTO_FREE char *remedy = verdict_grant("--write", real, false);
		strv_take(&plan->warnings,
			  xasprintf("%s is a link out of the checkout, so git cannot commit; %s",
				    pretty, remedy));
	}
}

static void list_nested(struct strv *git_dirs, const struct project *project)
{
	AUTO_FREE char *path = path_join(project->state.dir, NESTED_LOGINS);
	AUTO_BUF struct buf text = { 0 };

	file_read_exact(&text, path, MIB, IGNORE_ERROR);
	strv_split_nul(git_dirs, text.data, text.len);
}

int git_locks_note_nested(const struct project *project, const struct plan *plan,
			  const struct strv *found, struct error *err)
{
	AUTO_FREE char *path = path_join(project->state.dir, NESTED_LOGINS);
	AUTO_STRV struct strv noted = { 0 };
	AUTO_BUF struct buf text = { 0 };
	bool has_new = false;

	list_nested(&noted, project);
	STRV_EACH(dir, found)
		if (path_below_any(dir, &plan->checkouts) && file_exists(dir) &&
		    noted.len < MAX_NESTED)
			has_new |= strv_add_new(&noted, dir);
	STRV_EACH(dir, &noted)
		if (file_exists(dir))
			buf_add(&text, dir, strlen(dir) + 1);
	return has_new && file_replace_exact(path, &text, 0600, err) < 0 ? -1 : has_new;
}

/* The note holds what no later directory of that name has. */
void git_locks_note_made(const struct project *project, const char *git_dir)
{
	AUTO_FREE char *identity = os_identity(git_dir);
	AUTO_FREE char *note = state_file_for(project->state.dir, MADE_WORKTREES, git_dir);

	if (identity)
		file_replace_exact(note, BUF_OF(identity), 0600, IGNORE_ERROR);
}

/* A worktree that was added during a run stays as it was then: watched, and so removable. */
static void spare_made_worktrees(struct gitdirs *dirs, const struct project *project)
{
	if (!file_exists_in(project->state.dir, MADE_WORKTREES))
		return;
	for (size_t i = dirs->pointers.len; i-- > 0;) {
		const char *pointer = dirs->pointers.items[i];
		AUTO_FREE char *git_dir = gitdir_follow(pointer);

		if (!git_dir || !strstr(git_dir, "/worktrees/"))
			continue;

		AUTO_FREE char *identity = os_identity(git_dir);
		AUTO_FREE char *note = state_file_for(project->state.dir, MADE_WORKTREES, git_dir);

		if (!identity || !file_first_line_is(note, identity) ||
		    path_same(git_dir, project->repo.git_dir))
			continue;
		strv_remove(&dirs->pointers, i);
		for (size_t j = dirs->own.len; j-- > 0;)
			if (path_below(dirs->own.items[j], git_dir))
				strv_remove(&dirs->own, j);
	}
}

/* `modules` or `worktrees` may be a link to another directory that the agent can write. */
static int find_git_dirs(struct gitdirs *dirs, const struct plan *plan,
			 const struct project *project, struct error *err)
{
	AUTO_STRV struct strv linked = { 0 }, nested = { 0 };

	list_nested(&nested, project);
	for (int round = 1;; round++) {
		bool has_more = false;

		if (reader_find_git_dirs(&project->repo, &plan->checkouts, &linked, &nested, dirs,
					 err) < 0)
			return -1;
		STRV_EACH(dir, &dirs->unsearched)
			if (path_rules_is_writable(plan, dir) &&
			    !path_below_any(dir, &plan->checkouts))
				has_more |= strv_add_new(&linked, dir);
		/* What is still unsearched then stops the launch. */
		if (!has_more || round == MAX_LINKED_ROUNDS) {
			spare_made_worktrees(dirs, project);
			return 0;
		}
		gitdirs_release(dirs);
	}
}

int git_locks_add(struct plan *plan, const struct project *project, struct error *err)
{
	AUTO_GITDIRS struct gitdirs dirs = { 0 };

	if (!plan->clone)
		warn_of_links(plan, &project->repo);
	strv_add(&plan->checkouts, project->repo.root);
	strv_add(&plan->checkouts, project->repo.common_dir);
	/* One that lies in a writable directory has no rule of its own. */
	for (size_t i = 0; i < project->sibling_count; i++)
		strv_add_new(&plan->checkouts, project->siblings[i].repo.root);
	for (size_t i = 0; i < plan->rule_count; i++) {
		const struct path_rule *rule = &plan->rules[i];

		if (rule->access != ACCESS_WRITE || rule->layer == LAYER_PRESET)
			continue;
		AUTO_FREE char *entry = path_join(rule->path, ".git");
		if (file_exists(entry))
			strv_add_new(&plan->checkouts, rule->path);
		else if (!file_errno_is_missing())
			return dir_refuse_unsearchable(rule->path, err);
		else
			warn_of_unguarded(plan, rule);
	}
	/* Nothing outside opens a copy's git directories, so only the user's files need locks. */
	if (plan->clone)
		private_copy_add(plan);
	if ((!plan->clone && find_git_dirs(&dirs, plan, project, err) < 0) ||
	    lock_git(plan, &project->repo, &dirs, err) < 0 ||
	    lock_ssh_config(plan, project, err) < 0)
		return -1;
	packs_add(plan, &dirs.packs);
	return lock_own_config(plan, project, err);
}

/* The agent cannot make a `.git` file outside that leads back, and its own /tmp is not ours. */
bool git_locks_is_outside_worktree(const struct plan *plan, const char *git_dir)
{
	AUTO_FREE char *parent = path_parent(git_dir);

	if (plan->platform != PLATFORM_LINUX || plan->clone ||
	    strcmp(path_base(parent), "worktrees") != 0)
		return false;
	AUTO_FREE char *pointer = path_join(git_dir, "gitdir");
	AUTO_FREE char *entry = gitdir_read_pointer(pointer);
	AUTO_FREE char *named =
		entry && !strcmp(path_base(entry), ".git") ? path_parent(entry) : NULL;
	/* The kernel resolves it, as the agent can make path_resolve() take seconds. */
	AUTO_CLOSE int fd = named ? open(named, OS_LOOKUP | O_DIRECTORY | O_CLOEXEC) : -1;
	AUTO_FREE char *worktree = fd < 0 ? NULL : os_path_of(fd);

	return worktree && !path_below_any(worktree, &plan->checkouts) &&
	       !path_rules_is_writable(plan, worktree) && gitdir_leads_back(worktree, git_dir);
}
