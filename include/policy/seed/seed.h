#pragma once

/* Derives ("seeds") allow rules from git remotes, package registries and the agent's preset. */

#include "policy/policy.h"

/* Appends the hosts that the checkout's files name. They are untrusted, so they need approval. */
void seed_proposals(struct settings *proposal, const struct project *project);

/* Adds the derived rules, and the repositories that git may use with the user's credentials. */
int seed_policy(struct policy *policy, const struct project *project, struct error *err);

/* Whether a preset's `forge` lines name the host. */
bool seed_forge_serves(const struct preset *preset, const struct target *target);
