#pragma once

/* Reads HEAD, and no other ref, from git's reftable format, which libgit2 does not know. */

/* Returns "ref: NAME" or an id, which the caller frees, or NULL if HEAD is unknown. */
char *reftable_read_head(const char *git_dir);

/* The same for a git directory of either format. */
char *reftable_any_head(const char *git_dir);
