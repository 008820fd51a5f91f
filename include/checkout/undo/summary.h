#pragma once

/* Shows changes. docs/undo.md has the JSON fields. */

#include "checkout/undo/changes.h"

/* These return new values. */
json_t *summary_of_save(const struct save *save);
json_t *summary_of_changes(const struct changes *changes);

/* The same as text. With `whole`, also what the save left out. */
void summary_print_save(const char *lead, const struct save *save);
void summary_print_changes(const struct changes *changes, bool whole);

/* Prints the changes to the worktree's files, as `git diff --binary` would. */
int patch_print(struct changes *changes, struct error *err);
