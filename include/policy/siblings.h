#pragma once

/* The other checkouts that `write` names keep the limits on files that a run in them would have. */

#include "policy/project.h"

/* Appends those lines, with absolute paths. `worktree = private` makes a checkout read-only. */
int siblings_add_restrictions(struct settings *list, const struct project *project,
			      struct error *err);
