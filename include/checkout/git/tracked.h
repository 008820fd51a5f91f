#pragma once

/*
 * Comparing files in the worktree with the index. An index that cannot be read lists nothing, and
 * the first call that meets one prints a warning.
 */

#include "checkout/git/index.h"
#include "repo/repo.h"

/* The length of the repository's object ids. */
size_t tracked_id_len(const struct repo *repo);

/* Reads the worktree's index into a zeroed one, whose `wants` may be set. */
void tracked_load(struct index *index, const struct repo *repo);

/*
 * Returns the first of `paths` that is tracked or has a tracked file below it. If there is none,
 * returns the first that lies in a directory omitted by a sparse index, with *certain false, or
 * else NULL.
 */
const char *tracked_first(const struct repo *repo, const struct strv *paths, bool *certain);

/*
 * Classifies the first `max` existing tracked files at or below any of `paths`. Regular files whose
 * content matches the index go to `same`, and the others to `changed`.
 */
void tracked_compare(const struct repo *repo, const struct strv *paths, size_t max,
		     struct strv *same, struct strv *changed);
