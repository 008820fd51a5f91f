#pragma once

/*
 * Reverses the changes that are not to be kept. It checks the saved content first, then sets aside
 * all that it will replace, and only then writes. Each file is replaced in one step, through no
 * link. So a kill or a full disk loses nothing, and another undo goes on from there.
 */

#include "checkout/undo/changes.h"

/*
 * The order says whether no run of the repository is live or can start, and goes on with what
 * restore_check_begin() needs. It goes on past a file that it cannot restore, and fails at the end.
 */
int restore(struct changes *changes, struct order *order, struct error *err);

/* The step of restore() that sets refs through git. The objects must be back already. */
int restore_refs(struct changes *changes, struct error *err);
