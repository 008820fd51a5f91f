/* Finds the git directories that the checkouts have at launch. */

#include <fcntl.h>

#include "base/os.h"
#include "base/path.h"
#include "base/text.h"
#include "base/walk.h"
#include "checkout/config/private_config.h"
#include "checkout/orders.h"
#include "checkout/parent.h"
#include "plan/packs.h"
#include "repo/gitdir.h"

#define MAX_DEPTH 16

static void note_unsearched(const char *dir)
{
	if (file_errno_is_missing())
		return;
	AUTO_FREE char *blocked = path_blocked_by(dir);
	AUTO_FREE char *real = path_real(blocked ? blocked : dir);
	parent_send_item(GIT_DIRS_UNSEARCHED, real);
}

static void start_below(struct walk *walk, const char *git_dir, const char *name)
{
	AUTO_FREE char *dir = path_join(git_dir, name);

	if (!walk_open(walk, open(dir, OS_READ_DIR), dir))
		note_unsearched(dir);
}

static void add_git_dir(struct gitdirs *dirs, const char *root, const char *dir, int depth);

/* A submodule's name may hold slashes, so its git directory lies at any depth below modules/. */
static void add_modules(struct gitdirs *dirs, const char *root, const char *git_dir, int depth)
{
	AUTO_WALK struct walk walk = { 0 };

	if (depth < MAX_DEPTH)
		start_below(&walk, git_dir, "modules");
	while (walk_next(&walk)) {
		if (!walk_is_dir(&walk))
			continue;
		enum gitdir_kind kind = gitdir_test(walk.dir, walk.name);
		int below = depth + (int)walk.depth;

		/* One that is damaged is locked too, as the user would mend it. */
		if (kind != GITDIR_NONE)
			add_git_dir(dirs, root, walk.path.data, below);
		if (kind != GITDIR_WHOLE && below < MAX_DEPTH && !walk_enter(&walk))
			note_unsearched(walk.path.data);
	}
}

static void add_git_dir(struct gitdirs *dirs, const char *root, const char *dir, int depth)
{
	AUTO_WALK struct walk walk = { 0 };

	if (!strv_add_new(&dirs->own, dir))
		return;
	add_modules(dirs, root, dir, depth);
	start_below(&walk, dir, "worktrees");
	while (walk_next(&walk)) {
		if (!walk_is_dir(&walk))
			continue;
		const char *other = walk.path.data;
		AUTO_FREE char *pointer = path_join(other, "gitdir");
		AUTO_FREE char *entry = gitdir_follow(pointer);

		/* A worktree inside this one is the agent's to work in. */
		if (entry && path_below(entry, root) && depth < MAX_DEPTH) {
			if (file_exists(entry))
				strv_add_new(&dirs->pointers, entry);
			add_git_dir(dirs, root, other, depth + 1);
		} else {
			parent_send_item(GIT_DIRS_OTHERS, other);
		}
	}
}

static void add_checkout(struct gitdirs *dirs, const char *root, const char *worktree, int depth)
{
	AUTO_FREE char *entry = path_join(worktree, ".git");
	AUTO_GITCONFIG struct gitconfig modules = { 0 };
	struct stat st;

	if (lstat(entry, &st) < 0 || depth > MAX_DEPTH)
		return;
	if (S_ISDIR(st.st_mode))
		add_git_dir(dirs, root, entry, depth);
	else
		strv_add_new(&dirs->pointers, entry);
	gitconfig_read_plain(&modules, worktree, ".gitmodules");
	GITCONFIG_EACH(setting, &modules) {
		AUTO_FREE char *name = gitconfig_subsection(setting->key, "submodule", "path");
		AUTO_FREE char *joined = path_join(worktree, setting->value);
		AUTO_FREE char *path = name ? path_real(joined) : NULL;

		if (path && path_below(path, worktree) && !path_same(path, worktree))
			add_checkout(dirs, root, path, depth + 1);
	}
}

static void send_packs(const char *git_dir)
{
	AUTO_FREE char *dir = path_join(git_dir, "objects/pack");
	AUTO_STRV struct strv paths = { 0 };
	struct stat st;

	dir_list(&paths, dir);
	STRV_EACH(path, &paths)
		if (text_ends(path, ".pack") && lstat(path, &st) == 0 && packs_is_large(path, &st))
			parent_send_item(GIT_DIRS_PACKS, path);
}

int do_find_git_dirs(struct order *order, struct error *err)
{
	struct checkout checkout = order_checkout(order);
	AUTO_STRV struct strv checkouts = { 0 }, nested = { 0 };
	struct gitdirs dirs = { 0 };

	(void)err;
	order_list(order, &checkouts);
	order_list(order, &nested);
	add_git_dir(&dirs, checkout.root, checkout.common_dir, 0);
	add_git_dir(&dirs, checkout.root, checkout.git_dir, 0);
	STRV_EACH(worktree, &checkouts)
		if (!path_same(worktree, checkout.common_dir) || path_same(worktree, checkout.root))
			add_checkout(&dirs, checkout.root, worktree, 0);
	STRV_EACH(git_dir, &nested)
		if (path_below_any(git_dir, &checkouts) && gitcopies_has_login(git_dir))
			add_git_dir(&dirs, checkout.root, git_dir, 1);
	STRV_EACH(git_dir, &dirs.own)
		send_packs(git_dir);
	parent_send_list(GIT_DIRS_OWN, &dirs.own);
	parent_send_list(GIT_DIRS_POINTERS, &dirs.pointers);
	return 0;
}
