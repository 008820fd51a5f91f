#pragma once

/* Where there is no overlay, a private cache starts as a clone of the user's, if the disk can. */

#include "plan/plan.h"

/* Applies the `clone` lines whose destinations are missing. A failure leaves that cache empty. */
void cache_clones_make(const struct project *project, const struct plan *plan);
