#pragma once

/* The parts of writable places that programs outside the sandbox would run or be steered by. */

#include "policy/plan.h"

/* Makes them read-only in the plan: git's config and hooks, ssh's config, and projbox's own. */
int locks_add(struct plan *plan, const struct project *project, struct error *err);
