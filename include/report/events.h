#pragma once

/* The first and the last event of a run's log. docs/log.md has their fields. */

#include "base/journal.h"
#include "plan/plan.h"

void events_log_start(struct journal *journal, const struct project *project,
		      const struct policy *policy, const struct plan *plan);

/* `message` says why a launch failed, and is otherwise NULL. */
void events_log_exit(struct journal *journal, int status, const char *message);
