#pragma once

/*
 * What `projbox changes` last showed in a worktree: the checkpoint that was the newest, and the
 * versions of what had changed since that. It is only a bookmark, so losing it is no error.
 */

#include "checkout/undo/changes.h"

/* Returns a new value, whose `checkpoint` is a RUN.N; or NULL. */
json_t *seen_read(const struct undo *undo);

void seen_write(const struct changes *changes, const struct save *latest);

/* Leaves out the changes that are as they were then. `seen` may be NULL. */
void seen_hide(struct changes *changes, const json_t *seen);
