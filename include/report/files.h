#pragma once

/* Logs the files that a run was refused, and those that it wrote and will not find again. */

#include "plan/plan.h"
#include "report/report.h"

/* For --explain: logs a path that the command sought, if it was refused and it matters. */
void report_sought(struct report *report, const struct plan *plan, const char *path, bool writes);

/* Call it when the command has ended. `caches` is os_identity() of their directory at launch. */
void report_files(struct report *report, const struct plan *plan, const char *caches);
