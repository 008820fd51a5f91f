#pragma once

/* Tells the work that a run destroyed from its ordinary edits and commits. */

#include "checkout/undo/changes.h"

/*
 * For a run that has ended, after changes_open(). It sends a line of the exit report for each
 * checkpoint that was the last to have some work, and returns whether there was any.
 */
bool losses_report(struct changes *changes, const struct saves *saves);

/*
 * Popping a stash entry or squashing commits drops them, but not the work. The files still have
 * that if each has at least half of the lines that it got. In doubt, they do not.
 */
bool losses_files_have_work(const struct changes *changes, const char *view,
			    const struct ref_change *ref);
