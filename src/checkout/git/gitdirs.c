/* Finds the git directories that the checkouts have at launch. */

#include <errno.h>
#include <fcntl.h>
#include <string.h>

#include "base/path.h"
#include "base/text.h"
#include "checkout/orders.h"
#include "checkout/parent.h"
#include "plan/packs.h"
#include "repo/gitdir.h"
#include "repo/reader.h"

#define MAX_DEPTH 16

static struct strv checkouts; /* of the order at hand */

static void list_subdirs(struct gitdirs *dirs, struct strv *subdirs, const char *parent)
{
	AUTO_DIR DIR *listing = dir_open_searchable(parent);

	for (struct dirent *entry; (entry = dir_next(listing));)
		if (dir_entry_is_dir(listing, entry))
			strv_take(subdirs, path_join(parent, entry->d_name));
	if (!errno || file_errno_is_missing())
		return;
	AUTO_FREE char *blocked = path_blocked_by(parent);
	AUTO_FREE char *real = path_real(blocked ? blocked : parent);
	/* Where a link leads out of the checkouts, we may not look, and there is nothing to lock. */
	if (path_below_any(real, &checkouts))
		strv_take(&dirs->unsearched, mem_take(&real));
}

static void add_git_dir(struct gitdirs *dirs, const char *root, const char *dir, int depth);

/* A submodule's name may hold slashes, so its git directory lies at any depth below modules/. */
static void add_modules(struct gitdirs *dirs, const char *root, const char *parent, int depth)
{
	AUTO_STRV struct strv children = { 0 };

	if (depth < MAX_DEPTH)
		list_subdirs(dirs, &children, parent);
	STRV_EACH(child, &children) {
		enum gitdir_kind kind = gitdir_test(AT_FDCWD, child);

		/* One that is damaged is locked too, as the user would mend it. */
		if (kind != GITDIR_NONE)
			add_git_dir(dirs, root, child, depth + 1);
		if (kind != GITDIR_WHOLE)
			add_modules(dirs, root, child, depth + 1);
	}
}

static void add_git_dir(struct gitdirs *dirs, const char *root, const char *dir, int depth)
{
	AUTO_FREE char *modules = path_join(dir, "modules");
	AUTO_FREE char *worktrees = path_join(dir, "worktrees");
	AUTO_STRV struct strv linked = { 0 };

	if (!strv_add_new(&dirs->own, dir))
		return;
	add_modules(dirs, root, modules, depth);
	list_subdirs(dirs, &linked, worktrees);
	STRV_EACH(other, &linked) {
		AUTO_FREE char *pointer = path_join(other, "gitdir");
		AUTO_FREE char *entry = gitdir_follow(pointer);

		/* A worktree inside this one is the agent's to work in. */
		if (entry && path_below(entry, root) && depth < MAX_DEPTH) {
			if (file_exists(entry))
				strv_add_new(&dirs->pointers, entry);
			add_git_dir(dirs, root, other, depth + 1);
		} else {
			strv_add(&dirs->others, other);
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
	gitconfig_read_gitmodules(&modules, worktree);
	GITCONFIG_EACH(setting, &modules) {
		AUTO_FREE char *name = gitconfig_subsection(setting->key, "submodule", "path");
		AUTO_FREE char *joined = path_join(worktree, setting->value);
		AUTO_FREE char *path = name ? path_real(joined) : NULL;

		if (path && path_below(path, worktree) && !path_same(path, worktree))
			add_checkout(dirs, root, path, depth + 1);
	}
}

static void add_packs(struct gitdirs *dirs, const char *git_dir)
{
	AUTO_FREE char *dir = path_join(git_dir, "objects/pack");
	AUTO_STRV struct strv paths = { 0 };
	struct stat st;

	dir_list(&paths, dir);
	STRV_EACH(path, &paths)
		if (text_ends(path, ".pack") && lstat(path, &st) == 0 && packs_is_large(path, &st))
			strv_add(&dirs->packs, path);
}

int do_find_git_dirs(struct order *order, struct error *err)
{
	struct checkout checkout = order_checkout(order);
	struct gitdirs dirs = { 0 };
	struct strv *lists[] = { [GIT_DIRS_OWN] = &dirs.own,
				 [GIT_DIRS_OTHERS] = &dirs.others,
				 [GIT_DIRS_POINTERS] = &dirs.pointers,
				 [GIT_DIRS_UNSEARCHED] = &dirs.unsearched,
				 [GIT_DIRS_PACKS] = &dirs.packs };

	(void)err;
	strv_release(&checkouts);
	order_list(order, &checkouts);
	add_git_dir(&dirs, checkout.root, checkout.common_dir, 0);
	add_git_dir(&dirs, checkout.root, checkout.git_dir, 0);
	STRV_EACH(worktree, &checkouts)
		if (!path_same(worktree, checkout.common_dir) || path_same(worktree, checkout.root))
			add_checkout(&dirs, checkout.root, worktree, 0);
	STRV_EACH(git_dir, &dirs.own)
		add_packs(&dirs, git_dir);
	for (unsigned i = 0; i < ARRAY_LEN(lists); i++) {
		parent_send_list(i, lists[i]);
		strv_release(lists[i]);
	}
	return 0;
}
