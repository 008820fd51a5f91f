#pragma once

/* Reads HEAD and branches from git's reftable format, which libgit2 does not know. */

#include "base/json.h"

/* Returns "ref: NAME" or an id, which the caller frees, or NULL if HEAD is unknown. */
char *reftable_read_head(const char *git_dir);

/* The same for a git directory of either format. */
char *reftable_any_head(const char *git_dir);

/*
 * `refs` maps branches' full names to null. Each that exists gets its value, and the others stay
 * null or become empty. Returns false if it cannot tell, as beyond some 25,000 branches.
 */
bool reftable_read_branches(json_t *refs, const char *git_dir);
