#pragma once

/* For CI: the exit report as JSON, and whether --strict fails a run. */

#include "report/report.h"

/* Where --report writes. Zeroed, it is nowhere. */
struct summary_file {
	char *path; /* resolved before the command starts, so that no link of the agent's redirects
		       it */
	int stream; /* for a pipe or a device, which cannot be replaced; otherwise 0 */
};

int summary_open(struct summary_file *file, const char *path, struct error *err);

/* What docs/commands.md describes, but for `status`. `report` may be zeroed, if the launch failed.
 */
json_t *summary_make(struct report *report, const struct policy *policy);

/* Prints why --strict fails the run, and returns whether it does. */
bool summary_objects(const json_t *summary);

int summary_write(const struct summary_file *file, const json_t *summary, struct error *err);
