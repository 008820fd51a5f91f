#pragma once

/* Shows changes and saves. docs/commands.md has the JSON fields. */

#include "checkout/undo/changes.h"

/* "RUN" for the launch, else "RUN.N". The caller frees it. */
char *summary_name(const struct save *save, const struct checkpoint *checkpoint);

/* "agent", "user" or NULL. */
const char *summary_author(enum author author);

/* These return new values. The first reads each step of the save if it is given the store. */
json_t *summary_of_save(const struct save *save, const struct store *store);
json_t *summary_of_changes(const struct changes *changes);

/* The same as text. With `whole`, also what the save left out. */
void summary_print_save(const json_t *save);
void summary_print_changes(const struct changes *changes, bool whole);

/* "2030-01-02 09:14:03", in local time. The caller frees it. */
char *summary_time(int64_t seconds);

/*
 * Prints the changes to the worktree's files as `git diff --binary` would, or counts
 * their lines.
 */
int patch_make(struct changes *changes, bool prints, struct error *err);
