#pragma once

/* On Linux, `git config` inside writes a private copy of each config file. */

#include "policy/plan.h"
#include "run/report.h"

struct gitcopy {
	const struct path_rule *rule;
	struct buf at_launch; /* the real file */
	struct buf base;      /* what the copy would hold, had the agent changed nothing */
	uint64_t stamp;	      /* of the real file that base came from */
};

struct gitcopies {
	const struct project *project;
	bool redact; /* passwords in remotes' URLs are lent, so the copies do without them */
	struct gitcopy *items;
	size_t len;
};

int gitcopies_create(struct gitcopies *copies, const struct project *project,
		     const struct policy *policy, const struct plan *plan, struct error *err);

/* Brings what the user has changed outside into the copies. */
void gitcopies_refresh(struct gitcopies *copies);

/* Once the sandbox is gone: carries back what is safe, and reports every other change. */
void gitcopies_finish(struct gitcopies *copies, const struct policy *policy, struct report *report);
