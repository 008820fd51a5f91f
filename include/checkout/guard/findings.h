#pragma once
/*
 * What the guard has to tell the user. Findings wait in a file without a name, so that the guard
 * never waits for the supervisor, and none is lost if either of them is killed.
 */

#include "base/journal.h"
#include "checkout/guard/context.h"

#define FINDINGS_SHOWN 50

int findings_open(struct guard *guard, struct error *err);

/* Any thread of either process may call it. The message ends with the command to act on it. */
void findings_add(const struct guard *guard, const char *path, const char *format, ...) PRINTF(3);

/* The same, for a command that must follow `dir` if that is moved later in the run. */
void findings_add_in(const struct guard *guard, const char *dir, const char *path,
		     const char *format, ...) PRINTF(4);

/* For the log alone, when the user has nothing to do. */
void findings_note(const struct guard *guard, const char *path, const char *message);

/* How such a command spells a path below dir. The caller frees it. */
char *findings_word(const char *dir, const char *path);

/* Logs the findings that have not been logged yet. */
void findings_log_new(const struct guard *guard, struct journal *journal);

/* Appends every message, as it holds now that these are the git directories, and logs changes. */
void findings_list(const struct guard *guard, const struct strv *git_dirs, struct journal *journal,
		   struct strv *messages);

/* Prints the first FINDINGS_SHOWN. */
void findings_print(const struct strv *messages);

void findings_log(struct journal *journal, const char *path, const char *message);
