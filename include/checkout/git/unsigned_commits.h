#pragma once

#include "checkout/orders.h"

/*
 * Appends a line for each branch with unsigned commits that HEAD's reflog has after `mark`, with
 * the command that signs them.
 */
void unsigned_commits_find(struct strv *advice, const struct checkout *checkout, long long mark);
