#pragma once

/* Reads HEAD, and no other ref, from git's reftable format, which libgit2 does not know. */

/* The ref that a git directory's HEAD names, which the caller frees; NULL if detached or unknown.
 */
char *reftable_read_head(const char *git_dir);
