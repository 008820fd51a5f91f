#pragma once

#include "plan/path_rules.h"

/* Shows, read-only, the tracked and the built files of the other checkouts that are approved. */
void dependencies_show(struct plan *plan, const struct project *project,
		       const struct policy *policy);
