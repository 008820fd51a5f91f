#pragma once

/* Files that the agent may change, and that run code when a person next uses the repository. */

#include "policy/plan.h"
#include "run/report.h"

struct watched {
	const struct plan *plan;
	struct strv paths;
	json_t *before; /* each file below them, to a digest */
};

void watched_snapshot(struct watched *watched, const struct project *project,
		      const struct policy *policy, const struct plan *plan);
void watched_report(const struct watched *watched, struct report *report);
