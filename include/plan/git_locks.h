#pragma once

/* Write-protects the files that programs outside the sandbox execute or read as configuration. */

#include "plan/plan.h"

#define LOCKS_OTHER_WORKTREE "another worktree's git directory"

/* Makes git's config and hooks, ssh's config and projbox's config read-only in the plan. */
int git_locks_add(struct plan *plan, const struct project *project, struct error *err);

/* Reads the disk to tell whether git_dir now belongs to a worktree outside the sandbox. */
bool git_locks_is_outside_worktree(const struct plan *plan, const char *git_dir);

/*
 * Has later plans lock these nested repositories as they lock submodules, which keeps the logins in
 * their config outside. Only the guard's scan finds them. Returns whether any was new, or -1.
 */
int git_locks_note_nested(const struct project *project, const struct plan *plan,
			  const struct strv *found, struct error *err);

/* Has later plans leave unlocked the git directory of a worktree that was added during this run. */
void git_locks_note_made(const struct project *project, const char *git_dir);
