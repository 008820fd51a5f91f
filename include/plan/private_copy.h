#pragma once

/*
 * The plan of a run in a private copy. It is built from the user's checkout, as any plan is. Linux
 * then mounts the copy over the checkout. On macOS the rules move to where the copy lies.
 */

#include "plan/plan.h"

/* Sets plan->clone if the run is to have a copy, and plan->nests. It is the first step. */
int private_copy_choose(struct plan *plan, const struct project *project,
			const struct policy *policy, struct error *err);

/* Shows what the copy borrows, and makes the user's other checkouts read-only. */
void private_copy_add(struct plan *plan);

/* Refuses what only the guards could enforce, and moves the rules. It is the last step. */
int private_copy_finish(struct plan *plan, struct error *err);
