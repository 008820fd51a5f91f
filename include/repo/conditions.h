#pragma once

/* The conditions of includeIf. */

#include "repo/repo.h"

/*
 * Whether git finds a condition true in the file `from`, which is NULL for the environment.
 * `hasconfig:` looks for remotes in `all`.
 */
bool conditions_hold(const char *condition, const char *from, const struct repo *repo,
		     const struct gitconfig *all);
