#pragma once

/* The allow rules that projbox works out by itself, from remotes, registries and the agent. */

#include "policy/policy.h"

/* Appends what the checkout's own files name. The agent can write those, so it needs approval. */
void seed_proposals(struct settings *proposal, const struct project *project);

/* Adds the seeded rules and the lent repositories, as the policy's settings so far direct. */
int seed_policy(struct policy *policy, const struct project *project, struct error *err);
