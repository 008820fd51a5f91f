#pragma once

#include "policy/config/presets.h"
#include "repo/repo.h"

/* Adds what a writer needs for checkout/guard/leftovers.h, in a run or in an undo. */
void leftovers_add_to_order(struct strv *order, const struct repo *repo,
			    const struct presets *presets);
