#pragma once

/* What the parts of making a private copy share. make.c takes the order. */

#include <stdatomic.h>

#include "base/walk.h"
#include "checkout/orders.h"
#include "plan/plan.h"

struct maker {
	struct checkout checkout;
	struct plan plan;
	const char *files, *borrowed; /* as in policy/clone.h */
	int files_dir, borrowed_dir;
	bool redacts; /* logins in git's config are lent, so the copy does without them */
	bool is_quiet;

	atomic_bool has_failed;
	struct error problem; /* the first */
	atomic_uint_fast64_t count, bytes;
	_Atomic int64_t notice_ms;
};

/* Keeps the first failure, by errno. A file that has gone meanwhile is none. */
void maker_fail(struct maker *maker, const char *path);

/*
 * Copies the walk's entry to its own path below `dir`, and returns whether it is a directory to
 * enter. Of the entries that can be neither read nor made, it sends CLONE_UNREADABLE.
 */
bool maker_copy(struct maker *maker, const struct walk *walk, int dir);

/*
 * If the entry is hidden, leaves an empty one on which its rule can be mounted, and
 * returns true.
 */
bool maker_withhold(struct maker *maker, const struct walk *walk);

/* Writes a file at its own path in the copy. */
void maker_write(struct maker *maker, const char *path, const struct buf *text);

/* The path as the sandbox will know it, which the caller frees. Only on macOS does it differ. */
char *maker_rename(const struct maker *maker, const char *path);

/*
 * On macOS, if a file of a Python virtual environment names the checkout, writes it with the copy's
 * path instead, and returns true.
 */
bool maker_rewrite_venv_file(struct maker *maker, const char *file, mode_t mode);

/* Copies a git directory, with those of its submodules, and links its objects. */
void maker_copy_git_dir(struct maker *maker, const char *git_dir);

/*
 * Has a copied index describe the copy's files wherever it described the originals, so that git
 * need not read them all again. If that fails, git merely does.
 */
void maker_restat_index(const char *git_dir, size_t id_len, const char *worktree, const char *copy);
