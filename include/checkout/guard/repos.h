#pragma once
/* Finding the git directories in a tree, and making each safe for git outside. */

#include "checkout/guard/baseline.h"
#include "checkout/guard/dirtree.h"

/*
 * Quarantines the hooks, command-running keys and symbolic links that are not in the baseline.
 * `changed_only` is for those in which the last update of the tree saw a change. Unless it is NULL,
 * `found` gets each git directory that is writable, the locked ones too.
 */
void repos_check(struct scan_access *scan, bool changed_only, struct strv *found);

/* The hooks that git runs in a repository which it only enters, with a slash between them. */
#define REPOS_HOOKS_ON_ENTRY "post-index-change/reference-transaction"

/*
 * The quick part of that check, for what git obeys when it enters a worktree. `found` gets its git
 * directory, and then the common one.
 */
void repos_check_entered(struct scan_access *scan, const char *worktree, struct strv *found);

/* Quarantines an entry at the top of a git directory, if it is a symbolic link. */
void repos_check_new_entry(struct scan_access *scan, const char *git_dir, const char *name);
