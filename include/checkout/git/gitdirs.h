#pragma once

/* The git directories that a checkout has at launch. */

#include "repo/repo.h"

struct gitdirs {
	struct strv own;	/* used from this worktree: its own, the common one, submodules' */
	struct strv others;	/* of worktrees that lie elsewhere */
	struct strv pointers;	/* the `.git` entries in the worktree that lead to `own` */
	struct strv unsearched; /* directories that could hold more, and cannot be searched */
};

#define AUTO_GITDIRS AUTO(gitdirs_release)

void gitdirs_find(struct gitdirs *dirs, const struct repo *repo);
/* Adds those of another checkout, and returns whether the directory is one. */
bool gitdirs_add_checkout(struct gitdirs *dirs, const struct repo *repo, const char *worktree);
void gitdirs_release(struct gitdirs *dirs);

/* Appends the entries of a worktree's .gitmodules. A missing or broken file has none. */
void gitdirs_read_gitmodules(struct gitconfig *modules, const char *worktree);
