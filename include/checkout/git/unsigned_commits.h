#pragma once

/*
 * Signing is off inside. This finds the commits that a run has left unsigned although git's config
 * signs, from the worktree's reflog and loose objects. It runs nothing, and follows no link.
 */

#include "repo/repo.h"

/* Where the reflog ends, to be noted at launch; -1 if git's config does not sign. */
long long unsigned_commits_mark(const struct repo *repo);

/* Appends a line, with the command to sign them, for each branch that has such commits. */
void unsigned_commits_find(struct strv *advice, const struct repo *repo, long long mark);
