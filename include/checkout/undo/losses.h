#pragma once

/* Tells the work that a run destroyed from its ordinary edits and commits. */

#include "checkout/undo/changes.h"

/* Appends a phrase for each kind of work that was lost, such as "2 untracked files (a, b)". */
void losses_find(struct strv *phrases, struct changes *changes);
