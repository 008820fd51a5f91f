#pragma once

/*
 * Comparing files in the worktree with the index. An index that cannot be read lists nothing, and
 * the first call that meets one prints a warning.
 */

#include "repo/repo.h"

/*
 * The first of some paths in the worktree that the index lists, or lists something below. Failing
 * that, with *certain false, the first in a directory whose files a sparse index omits. Or NULL.
 */
const char *tracked_first(const struct repo *repo, const struct strv *paths, bool *certain);

/*
 * Sorts the first `max` existing files that the index lists at or below any of `paths`: regular
 * files that have the very content that it records go to `same`, and the others to `changed`.
 */
void tracked_compare(const struct repo *repo, const struct strv *paths, size_t max,
		     struct strv *same, struct strv *changed);
