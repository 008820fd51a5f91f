#pragma once

/* Finds the other checkouts that the worktree's manifests and links lead to. */

#include "policy/policy.h"

/* Proposes each that lies in a home. */
void dependencies_propose(struct settings *proposal, const struct project *project);

/* Whether the policy shows a proposed checkout anyway. */
bool dependencies_is_shown(const struct policy *policy, const struct project *project,
			   const char *checkout);

/* The git directory in a home that a remote's URL names, which the caller frees; or NULL. */
char *dependencies_local_remote(const struct project *project, const char *url);
