#pragma once

/* Files that the agent may change, and that run code when a person next uses the repository. */

#include "run/disarm.h"

struct watched {
	const struct plan *plan;
	struct strv paths;
	struct strv in_git_dirs; /* names that are watched in every git directory */
	json_t *before;		 /* each file below them, to a digest */
};

void watched_snapshot(struct watched *watched, const struct project *project,
		      const struct policy *policy, const struct plan *plan);
/* other_git_dirs has, as its keys, those that were not locked at launch. */
void watched_report(struct watched *watched, const struct disarmer *disarmer,
		    json_t *other_git_dirs);
