#include "checkout/undo/restore_check.h"

#include <fcntl.h>

#include "base/path.h"
#include "checkout/guard/findings.h"
#include "checkout/guard/leftovers.h"
#include "checkout/guard/quarantine.h"
#include "plan/path_rules.h"
#include "repo/gitdir.h"

#define MAX_ROUNDS 1000

/* A process has one restore. */
static struct {
	const struct changes *changes;
	const struct snapshot *saved; /* vouches for what is being learnt */
	struct plan plan;
	struct guard guard;
	struct leftovers leftovers;
	struct strv git_dirs;	   /* empty while they are being found */
	struct strv outside_links; /* each pointer that led out of the checkout, and its target */
	bool is_over;
} check;

static const struct entry *find(const char *dir, const char *name)
{
	return changes_git_entry(check.changes, check.saved, dir, name);
}

static bool is_as_saved(const char *dir, const char *name)
{
	AUTO_FREE char *given = path_join(dir, name);
	AUTO_FREE char *listed = gitdir_config_name(given);
	AUTO_FREE char *path = gitdir_config_path(given);
	const struct entry *saved = find("/", listed);
	struct entry now = { .path = path };
	struct stat st;

	if (!saved || saved->omission || (saved->flags & ENTRY_UNCHECKED) || lstat(path, &st) < 0)
		return false;
	entry_set_status(&now, &st);
	return entry_read(&now, AT_FDCWD, path, &st, 0, check.changes->undo->store, IGNORE_ERROR) ==
		       0 &&
	       entry_same(saved, &now);
}

/* The launch that made the save took a file for the user's only if its guard looked at it. */
static bool was_in_force(const char *dir, const char *key)
{
	AUTO_FREE char *path = path_clean(key);
	AUTO_FREE char *dot_git = path_join(dir, ".git");
	AUTO_FREE char *hooks = path_join(dir, "hooks");
	bool is_git_dir = !check.git_dirs.len || strv_has(&check.git_dirs, dir);
	bool was_whole = find(dir, "HEAD") &&
			 (find(dir, "commondir") || (find(dir, "objects") && find(dir, "refs")));

	if (!is_as_saved("/", path) || (is_git_dir && !was_whole))
		return false;
	if (is_git_dir ? path_below(path, hooks) != NULL : !file_exists(dot_git))
		return true;
	/* A config that has changed may name an include or a hook directory that it did not. */
	AUTO_FREE char *git_dir = is_git_dir ? xstrdup(dir) : gitdir_of_worktree(dir);
	AUTO_FREE char *common = gitdir_common(git_dir);
	const struct entry *config = find(common, "config");
	return (is_git_dir || find(dir, ".git")) && config &&
	       ((config->flags & ENTRY_GUARDED) || is_as_saved(common, "config"));
}

/* This process cannot look outside the checkout, where the agent's caches are. */
static void check_pointers(void *context, struct dirnode *node, const char *dir)
{
	static const char *const names[] = { ".git", "commondir" };

	for (size_t i = 0; node->marks & (DIR_HAS_DOT_GIT | DIR_MAY_BE_GIT_DIR) && i < 2; i++) {
		AUTO_FREE char *pointer = path_join(dir, names[i]);
		AUTO_FREE char *real = path_real(pointer);
		AUTO_FREE char *target = path_below_any(real, &check.plan.checkouts)
						 ? gitdir_follow(pointer)
						 : xstrdup(real);
		AUTO_FREE char *both = target ? xasprintf("%s//%s", pointer, target) : NULL;

		if (!target || path_below_any(target, &check.plan.checkouts))
			continue;
		if (!check.is_over)
			strv_add(&check.outside_links, both);
		else if (!strv_has(&check.outside_links, both))
			quarantine(context, pointer, NULL,
				   "which leads to a git directory that undo cannot check");
	}
}

/* Learns only what `saved` vouches for, unless that is NULL. Returns whether it moved anything. */
static bool scan_checkout(bool learning, const struct snapshot *saved)
{
	AUTO_SCAN_ACCESS struct scan_access scan = { .guard = &check.guard,
						     .final = true,
						     .learning = learning };

	check.saved = saved;
	check.guard.baseline->admits = saved ? was_in_force : NULL;
	strv_release(&check.git_dirs);
	dirtree_update(check.guard.tree, NULL, &(struct dirwalk){ .scan = &scan });
	dirtree_each(check.guard.tree, "", false, check_pointers, &scan);
	repos_check(&scan, false, &check.git_dirs);
	leftovers_check(&check.leftovers, &scan, &check.git_dirs);
	return scan.planted_in != NULL;
}

int restore_check_begin(const struct changes *changes, const char *run, struct order *order,
			struct error *err)
{
	const struct undo *undo = changes->undo;
	struct plan *plan = &check.plan;

	check.changes = changes;
	check.guard = (struct guard){ .checkout = { undo->root, undo->git_dir, undo->common_dir,
						    undo->store->id_len },
				      .plan = plan,
				      .aside_dir = order_text(order) };
	plan->home = xstrdup(order_text(order));
	leftovers_from_order(&check.leftovers, order);
	plan->run_id = xstrdup(run);
	strv_add(&plan->checkouts, undo->root);
	strv_add(&plan->checkouts,
		 path_below(undo->common_dir, undo->root) ? undo->root : undo->common_dir);
	strv_add(&plan->git_dirs, undo->git_dir);
	strv_add(&plan->git_dirs, undo->common_dir);
	path_rules_set(plan, "/", ACCESS_READ, ORIGIN_BUILT_IN(""));
	STRV_EACH(dir, &plan->checkouts)
		path_rules_set(plan, dir, ACCESS_WRITE, ORIGIN_BUILT_IN(""));
	if (guard_open(&check.guard, err) < 0)
		return -1;
	/* What an interrupted undo has written was never checked. */
	scan_checkout(true, changes->interrupted);
	return 0;
}

void restore_check_end(void)
{
	check.is_over = true;
	scan_checkout(true, &check.changes->before);
	for (int round = 1; scan_checkout(false, NULL) && round < MAX_ROUNDS; round++)
		continue;
	findings_send(&check.guard);
}
