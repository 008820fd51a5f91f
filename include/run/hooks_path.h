#pragma once

/*
 * husky and its kind set core.hooksPath. git outside must never get that from the agent, so it is
 * kept in projbox's state, and put back into the private copy of each later run.
 */

#include "policy/project.h"

/* Returns the kept value, which the caller frees, or NULL if none holds in this worktree. */
char *hooks_path_load(const struct project *project);

/*
 * Keeps a value in the place of `loaded`, and returns whether it did. Only a short name of a
 * directory in the worktree may be kept; any other ends what was loaded.
 */
bool hooks_path_keep(const struct project *project, const char *loaded, const char *value,
		     struct error *err);
