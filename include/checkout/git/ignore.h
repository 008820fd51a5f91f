#pragma once

/*
 * Matches paths against gitignore(5) patterns. libgit2's matcher needs a repository that it can
 * open, and blocks on a .gitignore that is a named pipe.
 */

#include "base/strv.h"

#define IGNORE_MAX_PATTERNS 10000

/* The patterns of one directory. They outweigh those of `outer`, which may be NULL. */
struct ignore {
	const struct ignore *outer;
	size_t dir_len; /* how much of a path names that directory, with the slash after it */
	struct strv patterns;
};

/* Appends the patterns in a file's text. They outweigh the earlier ones. */
void ignore_add(struct ignore *ignore, const char *text);

/* Whether path is ignored by its own name. The caller knows if a directory above it is. */
bool ignore_matches(const struct ignore *ignore, const char *path, bool is_dir);
