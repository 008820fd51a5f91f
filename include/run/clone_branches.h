#pragma once

/* Names the commits that have come back from a private copy, with the user's own git. */

#include "policy/clone.h"

/*
 * `tips` is the writer's CLONE_TIPS, which is untrusted. Appends an object for each to `branches`,
 * and saves the copy's record. With `must_keep`, a commit that the user's refs lack gets a branch
 * even if it has had one, which the user has moved since.
 */
int clone_branches_update(json_t *branches, const struct clone *clone, const struct strv *tips,
			  bool must_keep, struct error *err);
