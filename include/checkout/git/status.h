#pragma once

#include <stdbool.h>

/*
 * Whether a change to a resolved path would show in `git status`, or else in a commit. It asks the
 * worktree at `top` if that holds the path, and otherwise the nearest. `excludes` is the text of
 * the user's ignore file, or NULL if no untracked file counts. In doubt, the answer is no.
 */
bool status_shows(const char *path, const char *top, const char *excludes);

/* Whether patterns may ignore a path below `root`, be it tracked or not. In doubt, they do. */
bool status_ignores(const char *path, const char *root, const char *common_dir,
		    const char *excludes);
