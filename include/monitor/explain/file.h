#pragma once

/* The verdict on a path, corrected by what is there: a socket, or a file newer than the sandbox. */

#include "monitor/explain/explain.h"

/*
 * `seen` is the inode that the asker finds at the resolved path inside the sandbox, or 0 for none.
 * It is NULL outside one.
 */
json_t *explain_file(const struct project *project, const struct policy *policy,
		     const struct plan *plan, const char *path, bool write, const ino_t *seen);

/* Replaces the advice to save a grant, if the user has saved one since the launch. */
void explain_file_later_grant(json_t *answer, const struct project *project,
			      const struct policy *launched, const struct policy *now);
