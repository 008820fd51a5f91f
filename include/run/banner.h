#pragma once

/* Prints the messages that come before the command takes over the terminal. */

#include "plan/plan.h"

/* Prints the start line and any advice. Warnings are printed even with --quiet. */
void banner_print(const struct project *project, const struct policy *policy,
		  const struct plan *plan, bool must_log_in);
