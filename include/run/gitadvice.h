#pragma once

/*
 * The report's lines about the git config file at path. Their commands name that file, so they
 * work from any directory.
 */

#include "run/gitmerge.h"
#include "run/report.h"

/* A line for each change that was not made to `config`. The reason may be NULL. */
void gitadvice_dropped(struct report *report, const char *path, json_t *config, json_t *changes,
		       const char *reason);
void gitadvice_all_dropped(struct report *report, const char *path, const char *reason);
void gitadvice_stale_lock(struct report *report, const char *path);

/* A line for each key that can run commands and is new in the real file. */
void gitadvice_changed_outside(struct report *report, const char *path, const struct buf *at_launch,
			       const struct buf *now);
