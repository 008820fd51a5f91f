#pragma once

/* Configures the sandbox's tools to use what is lent. Security does not depend on it. */

#include "plan/plan.h"
#include "repo/gitconfig.h"

/* Writes the shims for gh and glab. It looks for the real ones, so it precedes shims_add(). */
int lending_add_tools(const struct strv *env, const struct project *project,
		      const struct policy *policy, const struct plan *plan, struct error *err);

int lending_set_up(struct strv *env, struct gitconfig *git, const struct project *project,
		   const struct policy *policy, const struct plan *plan, struct error *err);
