#pragma once

#include "plan/plan.h"
#include "policy/config/user_rules.h"

/* A launch as it would be with the grants that `projbox allow` is to save. */
struct trial {
	struct policy *policy;
	struct plan plan;
};

/*
 * Fails if a launch with these grants would fail. Host rules pass even when the policy is broken
 * already, and the trial must then not be used.
 */
int trial_run(struct trial *trial, struct project *project, const struct rules_edit *edit,
	      struct error *err);
