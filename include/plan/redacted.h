#pragma once

/* Some tools, such as Yarn, have no variable that moves their settings file. */

#include "plan/plan.h"

/*
 * Where a toolchain hides a file and also carries a redacted copy of it, sets the rule's `copy`, to
 * which the name then leads on Linux. On macOS the file looks absent instead, with a warning if the
 * toolchain is in use.
 */
void redacted_add(struct plan *plan, const struct project *project);
