#pragma once

/* An agent's own sandbox cannot start inside projbox's. This finds the rules that are lost. */

#include "policy/policy.h"

/*
 * Appends the rules of the agent's own sandbox that the policy lacks, in projbox's terms and each
 * with its file as the source. Every value is safe to write as a line of a policy file. For a rule
 * that has no such form, a sentence is added to `problems`.
 */
void own_sandbox_missing(struct settings *missing, struct strv *problems,
			 const struct project *project, const struct preset *agent,
			 const struct policy *policy);

/* Prints a warning for each settings file of the project's agent that has such rules. */
void own_sandbox_warn(const struct project *project, const struct policy *policy);
