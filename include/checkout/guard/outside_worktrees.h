#pragma once
/*
 * The git directory of a worktree that the user adds elsewhere mid-run. It is locked, but a mount
 * does not revoke a descriptor that the agent opened before, so it is still checked. What git
 * itself puts there passes by being equal to a locked file of the worktree that it was added from.
 */

#include "checkout/guard/context.h"

/* Whether a directory is such a one. With `lock`, it is then locked. */
bool outside_worktrees_ask(const char *git_dir, bool lock);

/* For a path in one, or in its submodules', appends the files of that name that are locked. */
void outside_worktrees_list_sources(struct strv *sources, const struct guard *guard,
				    const char *path);

/*
 * Remembers a check that passed, since moving a worktree makes it fail later. Returns whether it
 * passes now or did earlier in this run. Past a limit, no more are remembered.
 */
bool outside_worktrees_has_held(const struct guard *guard, const char *fact, bool holds);
