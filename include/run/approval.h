#pragma once

/* Shows the user what the repository's policy file asks for, and reads the answer. */

#include "policy/policy.h"

/* The warning for a file that has more unapproved restrictions than can be stored. */
extern const char approval_over_bound[];

/* Prints, to stderr, every line that approving would add or drop. */
void approval_show(const struct policy *policy);

/* Reads a line from standard input: 1 for yes, 0 for anything else, -1 if there is none. */
int approval_confirm(const char *question);

/* The same for a subcommand that has --yes. Returns 0 to go on, or else the subcommand's result. */
int approval_require(const char *question, const char *participle, struct error *err);

/* Returns a short summary of what awaits approval, or "". The caller frees it. */
char *approval_summary(const struct policy *policy);
