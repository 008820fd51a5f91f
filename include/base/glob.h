#pragma once

/* Shell patterns for paths, where a component of `**` stands for any number of directories. */

#include "base/strv.h"

bool glob_has_magic(const char *pattern);

/* Whether path matches. With `or_below`, so does everything below a match. */
bool glob_match(const char *pattern, const char *path, bool or_below);

/* False only if nothing at or below dir can be or lie in a match, in any case. */
bool glob_may_match_below(const char *pattern, const char *dir);

/* Splits a pattern at its first magic component. The caller frees the fixed directory. */
char *glob_split(const char *pattern, const char **rest);

/*
 * Appends what exists below dir and matches pattern, and sorts the list. `**` enters neither links
 * nor `.git`. Directories that could hold a match and cannot be searched go to `unsearched`, unless
 * it is NULL.
 */
void glob_expand(struct strv *matches, struct strv *unsearched, const char *dir,
		 const char *pattern);
