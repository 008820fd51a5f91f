#pragma once

/*
 * husky and its kind set core.hooksPath. git outside must never get that from the agent, so it is
 * kept in projbox's state, and put back into the private copy of each later run.
 */

#include "policy/project.h"

/* Whether a value may be kept: a short name of a directory in the worktree. */
bool hooks_path_is_valid(const char *value);

/* Returns the kept value, which the caller frees, or NULL if none holds in this worktree. */
char *hooks_path_load(const struct project *project);

/* A NULL value removes the record. */
int hooks_path_save(const struct project *project, const char *value, struct error *err);
