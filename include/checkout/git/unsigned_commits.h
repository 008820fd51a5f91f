#pragma once

#include "base/json.h"
#include "checkout/orders.h"

/*
 * Appends a line for each branch with unsigned commits that HEAD's reflog has after `mark`, with
 * the command that signs them.
 */
void unsigned_commits_find(struct strv *advice, const struct checkout *checkout, long long mark);

/* Whether a reflog's message is that of a new commit, and not of a move to an existing one. */
bool reflog_makes_commit(const char *message);

/* Adds the new commits in HEAD's reflog after an offset and, if asked, the branches it left. */
void reflog_read(json_t *made, struct strv *branches, const char *git_dir, size_t from);
