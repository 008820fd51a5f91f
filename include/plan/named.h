#pragma once

/* The parts of the user's home that the running agent needs, beside its private state. */

#include "plan/path_rules.h"

/* Shows the scripts and instructions that its settings name, and warns of what stays hidden. */
void named_add(struct plan *plan, const struct project *project);

/* Linux: applies its `state_link` lines. Call it once the layers are in the plan. */
void named_link_state(struct plan *plan, const struct project *project);
