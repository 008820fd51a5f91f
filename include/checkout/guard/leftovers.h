#pragma once
/*
 * Files that the agent must be able to write, and that git or another version control tool would
 * then run unseen: a stopped rebase's commands, ignored hooks, the settings of jj or Mercurial.
 * Honest commands use them while they last, so they are checked only when the sandbox is stopped.
 */

#include "checkout/guard/repos.h"

/* plan/saves_process.c sends these. */
struct leftovers {
	struct strv always, if_ignored, stock; /* the values of the presets' keys */
	struct strv hooks_paths; /* core.hooksPath for the user, and in this worktree */
	const char *excludes;	 /* the user's ignore patterns, or NULL for "all" */
	struct strv hook_dirs;	 /* those that the last check found in use */
};

void leftovers_from_order(struct leftovers *leftovers, struct order *order);

/*
 * Quarantines what is not in the baseline, and puts back the text that is. `git_dirs` are what
 * repos_check() has just found.
 */
void leftovers_check(struct leftovers *leftovers, struct scan_access *scan,
		     const struct strv *git_dirs);

/* Whether a resolved path is a file that a hook manager writes, as it writes it. */
bool leftovers_is_stock(const struct leftovers *leftovers, const char *path);
