/* Copies a git directory while the user's git may be at work in it. */
#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "base/os.h"
#include "base/path.h"
#include "base/text.h"
#include "checkout/clone/maker.h"
#include "checkout/config/private_config.h"
#include "repo/gitdir.h"
#include "repo/gitedit.h"

#define MAX_PASSES 8

/* git packs a ref before it removes the loose one, so `refs` must come before `packed-refs`. */
static int backwards(const void *a, const void *b)
{
	return mem_compare_names(b, a);
}

/* A file that was linked already tells that nothing is new. A Mac's clone is as cheap as a link. */
static bool borrow_file(struct maker *maker, const struct walk *walk)
{
	const char *name = walk->path.data + 1;
	struct stat st;

	if (text_after(walk->name, "tmp_") || text_ends(name, "/info/alternates") ||
	    fstatat(maker->borrowed_dir, name, &st, AT_SYMLINK_NOFOLLOW) == 0)
		return false;
	if (maker->plan.platform == PLATFORM_MACOS ||
	    linkat(walk->dir, walk->name, maker->borrowed_dir, name, 0) < 0)
		maker_copy(maker, walk, maker->borrowed_dir);
	return true;
}

/* `git gc` makes a new pack before it removes the old, so a pass that finds nothing new has all. */
static void borrow(struct maker *maker, const char *dir)
{
	AUTO_FREE char *borrowed = xasprintf("%s%s", maker->borrowed, dir);
	bool has_news = true;

	if (dir_make_exact(borrowed, IGNORE_ERROR) < 0)
		maker_fail(maker, dir);
	for (int pass = 0; has_news && pass < MAX_PASSES; pass++) {
		AUTO_WALK struct walk walk = { 0 };

		has_news = false;
		walk_open(&walk, os_open_exact(dir, OS_READ_DIR), dir);
		while (walk_next(&walk))
			if (!walk_is_dir(&walk))
				has_news |= borrow_file(maker, &walk);
			else if (maker_copy(maker, &walk, maker->borrowed_dir))
				walk_enter(&walk);
	}
}

/* git-lfs looks for `lfs/objects` beside each alternate. */
static void borrow_objects(struct maker *maker, const char *git_dir)
{
	AUTO_FREE char *objects = path_join(git_dir, "objects"), *real = path_real(objects);
	AUTO_FREE char *lfs = path_join(git_dir, "lfs/objects");
	AUTO_FREE char *file = path_join(objects, "info/alternates");
	AUTO_FREE char *own_file = xasprintf("%s%s", maker->files, file);
	AUTO_FREE char *packs = xasprintf("%s%s/pack", maker->files, objects);
	AUTO_BUF struct buf theirs = { 0 }, ours = { 0 };
	AUTO_STRV struct strv lines = { 0 };

	borrow(maker, objects);
	if (file_is_dir(lfs))
		borrow(maker, lfs);
	buf_addf(&ours, "%s%s\n", maker->borrowed, objects);
	if (!path_same(real, objects))
		buf_addf(&ours, "%s\n", real);
	file_read_exact(&theirs, file, MIB, IGNORE_ERROR);
	strv_split(&lines, buf_str(&theirs), "\n");
	STRV_EACH(line, &lines) {
		AUTO_FREE char *joined = path_join(objects, line), *clean = path_clean(joined);

		buf_addf(&ours, "%s\n", strchr("#\"", *line) ? line : clean);
	}
	if (dir_make_exact(packs, IGNORE_ERROR) < 0 ||
	    file_replace_exact(own_file, &ours, 0644, IGNORE_ERROR) < 0)
		maker_fail(maker, file);
}

static void copy_config(struct maker *maker, const struct walk *walk)
{
	static const char *const path_keys[] = { "core.worktree", "core.hookspath" };
	const char *path = walk->path.data;
	AUTO_FREE char *file = gitdir_config_path(path);
	AUTO_BUF struct buf real = { 0 }, shown = { 0 }, text = { 0 };
	AUTO_GITCONFIG struct gitconfig config = { 0 }, changes = { 0 };

	if (file_is_link(file) ||
	    file_read_exact(&real, file, GITCONFIG_MAX_BYTES, IGNORE_ERROR) < 0) {
		if (file_is_link(file))
			maker_copy(maker, walk, maker->files_dir);
		return;
	}
	gitcopies_add_visible(&shown, &real, maker->redacts);
	gitconfig_parse(&config, &shown, IGNORE_ERROR);
	for (size_t i = 0; i < ARRAY_LEN(path_keys); i++) {
		const char *named = gitconfig_get(&config, path_keys[i]);
		AUTO_FREE char *renamed = named ? maker_rename(maker, named) : NULL;

		if (renamed && strcmp(renamed, named) != 0)
			gitconfig_add(&changes, path_keys[i], renamed);
	}
	maker_write(maker, path,
		    gitedit_set(&text, &shown, &changes, IGNORE_ERROR) < 0 ? &shown : &text);
}

/* Its worktree is not in the copy, and it would keep its branch from being checked out there. */
static bool is_for_other_worktree(const struct maker *maker, const char *dir)
{
	AUTO_FREE char *pointer = path_join(dir, "gitdir"), *entry = gitdir_follow(pointer);

	return entry && file_exists_in(dir, "commondir") &&
	       !path_below(entry, maker->checkout.root);
}

/* Returns whether to enter the entry. `with_objects` gets each git directory that has those. */
static bool copy_entry(struct maker *maker, const struct walk *walk, struct strv *with_objects)
{
	const char *path = walk->path.data, *name = walk->name;
	AUTO_FREE char *parent = path_parent(path);

	if (text_ends(name, ".lock") || maker_withhold(maker, walk) ||
	    (walk_is_dir(walk) && is_for_other_worktree(maker, path)))
		return false;
	if (!text_among(name, "objects lfs config config.worktree gc.pid " GITDIR_LOCKED) ||
	    gitdir_test(AT_FDCWD, parent) != GITDIR_WHOLE)
		return maker_copy(maker, walk, maker->files_dir);
	if (!strcmp(name, "objects"))
		strv_add(with_objects, parent);
	else if (text_among(name, "config config.worktree"))
		copy_config(maker, walk);
	return false;
}

/* The objects come last, so that they are no older than the refs and the index. */
void maker_copy_git_dir(struct maker *maker, const char *git_dir)
{
	AUTO_FREE char *copy = xasprintf("%s%s", maker->files, git_dir);
	AUTO_WALK struct walk walk = { .order = backwards };
	AUTO_STRV struct strv with_objects = { 0 };

	if (dir_make_exact(copy, IGNORE_ERROR) < 0 ||
	    !walk_open(&walk, os_open_exact(git_dir, OS_READ_DIR), git_dir))
		maker_fail(maker, git_dir);
	while (walk_next(&walk))
		if (copy_entry(maker, &walk, &with_objects) && !walk_enter(&walk))
			maker_fail(maker, walk.path.data);
	STRV_EACH(dir, &with_objects)
		borrow_objects(maker, dir);
}
