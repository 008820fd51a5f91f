#pragma once

#include "plan/plan.h"

/* Names, once, each entry of the agent's real state that it neither gets nor does without. */
void omissions_name(const struct project *project, const struct plan *plan);
