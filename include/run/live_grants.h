#pragma once

/* Applies the `read` and `write` lines that the user adds during a run to its sandbox. */

#include "run/live_policy.h"
#include "sandbox/sandbox.h"

/* It changes the plan to match, and adds to live->remarks why a line must wait for a launch. */
void live_grants_apply(struct live_policy *live, struct plan *plan, struct sandbox *sandbox);
