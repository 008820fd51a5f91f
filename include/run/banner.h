#pragma once

/* What the user is told before the command takes the terminal. */

#include "plan/plan.h"

/* The start line, and any advice that is due. Warnings are printed even with --quiet. */
void banner_print(const struct project *project, const struct policy *policy,
		  const struct plan *plan, bool must_log_in);
