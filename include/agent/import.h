#pragma once

/* Copies the user's settings into the sandbox's state and caches. Nothing is copied back. */

#include "plan/plan.h"

/*
 * Applies the policy's carry lines of every kind, and adds the briefing. A source that cannot be
 * carried is left out with a notice; a copy that cannot be written is an error.
 */
int import_in(const struct project *project, const struct policy *policy, const struct plan *plan,
	      struct error *err);

/* At the end of a run, keeps and reports the copies that were edited. */
void import_finish(const struct project *project, const struct plan *plan);
