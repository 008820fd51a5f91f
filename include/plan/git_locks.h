#pragma once

/* The parts of writable places that programs outside the sandbox would run or be steered by. */

#include "plan/plan.h"

#define LOCKS_OTHER_WORKTREE "another worktree's git directory"

/* Makes them read-only in the plan: git's config and hooks, ssh's config, and projbox's own. */
int git_locks_add(struct plan *plan, const struct project *project, struct error *err);

/* Whether a directory has become, since the launch, that of a worktree outside. It reads the disk.
 */
bool git_locks_is_worktree_elsewhere(const struct plan *plan, const char *git_dir);
