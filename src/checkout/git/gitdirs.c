#include "checkout/git/gitdirs.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>

#include "base/path.h"
#include "repo/gitdir.h"

#define MAX_DEPTH 16

void gitdirs_read_gitmodules(struct gitconfig *modules, const char *worktree)
{
	AUTO_FREE char *path = path_join(worktree, ".gitmodules");
	AUTO_BUF struct buf text = { 0 };
	struct error ignored;

	if (file_read_exact(&text, path, MIB, &ignored) == 0)
		gitconfig_parse(modules, &text, &ignored);
}

static void list_subdirs(struct gitdirs *dirs, struct strv *subdirs, const char *parent)
{
	AUTO_DIR DIR *listing = dir_open_searchable(parent);

	for (struct dirent *entry; (entry = dir_next(listing));)
		if (dir_entry_is_dir(listing, entry))
			strv_take(subdirs, path_join(parent, entry->d_name));
	if (errno && !file_errno_is_missing()) {
		char *blocked = path_blocked_by(parent);
		strv_take(&dirs->unsearched, blocked ? blocked : xstrdup(parent));
	}
}

static void add_git_dir(struct gitdirs *dirs, const struct repo *repo, const char *dir, int depth);

/* A submodule's name may hold slashes, so its git directory lies at any depth below modules/. */
static void add_modules(struct gitdirs *dirs, const struct repo *repo, const char *parent,
			int depth)
{
	AUTO_STRV struct strv children = { 0 };

	if (depth < MAX_DEPTH)
		list_subdirs(dirs, &children, parent);
	STRV_EACH(child, &children) {
		enum gitdir_kind kind = gitdir_test(AT_FDCWD, child);

		/* One that is damaged is locked too, as the user would mend it. */
		if (kind != GITDIR_NONE)
			add_git_dir(dirs, repo, child, depth + 1);
		if (kind != GITDIR_WHOLE)
			add_modules(dirs, repo, child, depth + 1);
	}
}

static void add_git_dir(struct gitdirs *dirs, const struct repo *repo, const char *dir, int depth)
{
	AUTO_FREE char *modules = path_join(dir, "modules");
	AUTO_FREE char *worktrees = path_join(dir, "worktrees");
	AUTO_STRV struct strv linked = { 0 };

	if (!strv_add_new(&dirs->own, dir))
		return;
	add_modules(dirs, repo, modules, depth);
	list_subdirs(dirs, &linked, worktrees);
	STRV_EACH(other, &linked) {
		AUTO_FREE char *pointer = path_join(other, "gitdir");
		AUTO_FREE char *entry = gitdir_follow(pointer);

		/* A worktree inside this one is the agent's to work in. */
		if (entry && path_below(entry, repo->root) && depth < MAX_DEPTH) {
			if (file_exists(entry))
				strv_add_new(&dirs->pointers, entry);
			add_git_dir(dirs, repo, other, depth + 1);
		} else {
			strv_add(&dirs->others, other);
		}
	}
}

static void add_checkout(struct gitdirs *dirs, const struct repo *repo, const char *worktree,
			 int depth)
{
	AUTO_FREE char *entry = path_join(worktree, ".git");
	AUTO_GITCONFIG struct gitconfig modules = { 0 };
	struct stat st;

	if (lstat(entry, &st) < 0 || depth > MAX_DEPTH)
		return;
	if (S_ISDIR(st.st_mode))
		add_git_dir(dirs, repo, entry, depth);
	else
		strv_add_new(&dirs->pointers, entry);
	gitdirs_read_gitmodules(&modules, worktree);
	GITCONFIG_EACH(setting, &modules) {
		AUTO_FREE char *name = gitconfig_subsection(setting->key, "submodule", "path");
		AUTO_FREE char *joined = path_join(worktree, setting->value);
		AUTO_FREE char *path = name ? path_real(joined) : NULL;

		if (path && path_below(path, worktree) && !path_same(path, worktree))
			add_checkout(dirs, repo, path, depth + 1);
	}
}

void gitdirs_find(struct gitdirs *dirs, const struct repo *repo)
{
	add_git_dir(dirs, repo, repo->common_dir, 0);
	add_git_dir(dirs, repo, repo->git_dir, 0);
	add_checkout(dirs, repo, repo->root, 0);
}

bool gitdirs_add_checkout(struct gitdirs *dirs, const struct repo *repo, const char *worktree)
{
	AUTO_FREE char *entry = path_join(worktree, ".git");

	if (!file_exists(entry) && !file_errno_is_missing())
		strv_add(&dirs->unsearched, worktree);
	add_checkout(dirs, repo, worktree, 0);
	return file_exists(entry);
}

void gitdirs_release(struct gitdirs *dirs)
{
	strv_release(&dirs->own);
	strv_release(&dirs->others);
	strv_release(&dirs->pointers);
	strv_release(&dirs->unsearched);
}
