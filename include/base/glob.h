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

/* What an expansion has found, and where it must leave the rest to another process. */
struct glob_result {
	struct strv matches;
	struct strv unsearched; /* directories that could hold a match, and cannot be searched */

	/* Optional: it lists only directories in these, or with `stays_out` only others. */
	const struct strv *border;
	bool stays_out;
	struct strv steps; /* for each directory that it left: that, and the rest of the pattern */
};

#define AUTO_GLOB_RESULT AUTO(glob_result_release)

/* Adds what exists below dir and matches, and sorts that. `**` enters neither links nor `.git`. */
void glob_expand(struct glob_result *result, const char *dir, const char *pattern);
void glob_result_release(struct glob_result *result);
