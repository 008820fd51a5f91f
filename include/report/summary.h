#pragma once

/* For CI: the exit report as JSON, and whether --strict fails a run. */

#include "report/report.h"

/* Where --report writes. Zeroed, it is nowhere. */
struct summary_file {
	char *path; /* resolved at launch, so that no link of the agent's redirects it */
	int stream; /* for a pipe or a device, which cannot be replaced; otherwise 0 */
};

int summary_open(struct summary_file *file, const char *path, struct error *err);

struct run_end {
	int status;
	bool is_strict;
	const char *failure; /* of the launch, or NULL; `report` may then be zeroed */
	json_t *clone;	     /* what has come back from a private copy, or NULL */
};

/*
 * Writes what docs/commands.md describes. Returns the exit status, which --strict or a failure to
 * write may change.
 */
int summary_conclude(const struct summary_file *file, struct report *report,
		     const struct policy *policy, struct run_end end);

/* For a command line that does not parse. A job would take an earlier report for this run's. */
void summary_remove_stale(char *const *args);
