#pragma once

/* Reads HEAD, and no other ref, from git's reftable format, which libgit2 does not know. */

/* Returns the ref that HEAD names, which the caller frees, or NULL if detached or unknown. */
char *reftable_read_head(const char *git_dir);
