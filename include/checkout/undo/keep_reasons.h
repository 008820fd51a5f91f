#pragma once

/* Decides which changes an undo reverses. docs/undo.md has the rules as a table. */

#include "checkout/undo/changes.h"

/* What the user named. Both are empty for everything. */
struct selection {
	struct strv paths; /* as entries have them; "" is the whole worktree */
	struct strv refs;  /* "refs/stash" stands for its entries */
};

void keep_reasons_decide(struct changes *changes, const struct selection *selection);
