#pragma once

/* Caches the output of the user's tools, which are too slow to run at every launch. */

#include "policy/project.h"

/*
 * Returns what argv prints, which the caller frees; "" if it fails. The answer is kept until the
 * command, or one of the files in `depends`, changes.
 */
char *tool_cache_get(const struct project *project, const struct strv *argv,
		     const struct strv *depends);
