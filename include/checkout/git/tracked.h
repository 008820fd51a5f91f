#pragma once

#include "checkout/git/index.h"
#include "checkout/orders.h"

/*
 * Reads the worktree's index into a zeroed one, whose `wants` may be set. One that cannot be read
 * lists nothing, and the first call that meets one warns.
 */
void tracked_load(struct index *index, const struct checkout *checkout);
