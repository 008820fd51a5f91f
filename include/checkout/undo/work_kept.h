#pragma once

/*
 * Popping a stash entry or squashing commits drops them, but not the work. That is told by the
 * lines that they added.
 */

#include "checkout/undo/changes.h"

/*
 * Whether the files still have the work of a lost ref or stash entry: each of them, at least half
 * of the lines that it got. `view` must lead to the objects. In doubt, they do not.
 */
bool work_kept_in_files(struct changes *changes, const char *view, const struct ref_change *ref);
