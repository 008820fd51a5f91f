#pragma once

/* Comparing files in the worktree with the index. */

#include "repo/repo.h"

/*
 * Sorts the first `max` existing files that the index lists at or below any of `paths`: regular
 * files that have the very content that it records go to `same`, and the others to `changed`.
 */
void tracked_compare(const struct repo *repo, const struct strv *paths, size_t max,
		     struct strv *same, struct strv *changed);
