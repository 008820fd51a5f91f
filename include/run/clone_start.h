#pragma once

/* Gets a run its private copy, which checkout/clone/make.c makes if it is new. */

#include "plan/plan.h"

/* The copy then stays locked until this process and its forks have ended. */
int clone_start(struct project *project, const struct policy *policy, const struct plan *plan,
		struct error *err);

/* Whether that run was the copy's latest. */
bool clone_had_run(const struct clone *clone, const char *run_id);
