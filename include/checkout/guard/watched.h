#pragma once
/* Files that the agent may change, and that run code when a person next uses the repository. */

#include "checkout/guard/leftovers.h"

/* Its paths are spelt as they were at launch. */
struct watched {
	const char *hooks_dir;	    /* the worktree's */
	struct leftovers leftovers; /* what is quarantined instead; its check comes first */
	struct strv named;	    /* the paths of `watch` lines */
	struct strv own; /* all the watched paths of the worktree, and none of other repositories */
	struct strv in_git_dirs; /* names that are watched in every git directory */
	json_t *before;		 /* each file below them, to a digest */
};

void watched_from_order(struct watched *watched, struct order *order);

/* Both take the git directories that the tree has just then. */
void watched_snapshot(struct watched *watched, struct scan_access *scan,
		      const struct strv *git_dirs);
void watched_report(struct watched *watched, struct scan_access *scan, const struct strv *git_dirs);
