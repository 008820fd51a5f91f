#pragma once

/* Showing the user what the repository's file asks for, and taking the answer. */

#include "policy/policy.h"

/* What to tell the user when the file's restrictions cannot all be kept. */
extern const char approval_over_bound[];

/* Prints, to stderr, every line that approving would add or drop. */
void approval_show(const struct policy *policy);

/* Reads a line from standard input: 1 for yes, 0 for anything else, -1 if there is none. */
int approval_ask(void);

/* A few words on what waits, for a one-line notice, or "". The caller frees them. */
char *approval_summary(const struct policy *policy);
