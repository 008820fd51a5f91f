#pragma once
/*
 * What the guard has to tell the user. Findings wait in a list in shared memory, so that the guard
 * never waits for the supervisor, and none is lost if either of them is killed.
 */

#include "checkout/guard/context.h"

/*
 * Any thread of either process may call it. The message ends with the command to act on it, which
 * follows `dir` if that is moved later in the run.
 */
void findings_add_in(const struct guard *guard, const char *dir, const char *path,
		     const char *format, ...) PRINTF(4);
#define findings_add(guard, path, ...) findings_add_in(guard, "", path, __VA_ARGS__)

/* In place of `dir`: the user has nothing to do, so the report leaves it out. */
#define FINDINGS_LOG_ONLY "-"

/* How such a command spells a path below dir. The caller frees it. */
char *findings_word(const char *dir, const char *path);

/* Sends the parent those that this process has not sent yet. */
void findings_send(struct guard *guard);

/* Sends anew those whose commands name a directory that has moved among these git directories. */
void findings_correct(const struct guard *guard, const struct strv *git_dirs);
