#pragma once

/* Finds the sessions and notes that an agent keeps for the working directory. */

#include "plan/plan.h"

/*
 * Replaces ${PROJECT} and ${MAIN_PROJECT} in an absolute path by the agent's own names for the
 * working directory and the main worktree. The caller frees the result.
 */
char *sessions_place(const struct project *project, const char *path);

#define SESSIONS_CARRIED 10

/* Whether the command line asks the agent for an earlier session. */
bool sessions_are_resumed(const struct project *project);

/*
 * Appends the `max` latest sessions of a `carry_sessions` line in dir, newest first and relative to
 * it. It follows no link, and looks at a bounded number of files.
 */
void sessions_latest(struct strv *names, const struct project *project,
		     const struct value_parts *line, const char *dir, size_t max);

/* Removes from `to` the copies of sessions in `from` that did not go on inside. */
void sessions_remove_copies(const struct project *project, const struct value_parts *line,
			    const char *from, const char *to);

/* If the run wrote a session to the private state, prints the command that resumes it. */
void sessions_report(const struct project *project, const struct policy *policy,
		     const struct plan *plan);
