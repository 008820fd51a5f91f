#pragma once

/* Prints the messages that come before the command takes over the terminal. */

#include "plan/plan.h"
#include "policy/judge.h"

/* Prints the start line and any advice. Warnings are printed even with --quiet. */
void banner_print(const struct project *project, const struct judge *judge, const struct plan *plan,
		  bool must_log_in);
