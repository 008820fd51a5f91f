#pragma once

/* The events of a run's log. docs/commands.md has their fields. */

#include "base/journal.h"
#include "plan/plan.h"
#include "verdict/host.h"

void events_log_start(struct journal *journal, const struct project *project,
		      const struct policy *policy, const struct plan *plan);

/* `message` says why a launch failed, and is otherwise NULL. */
void events_log_exit(struct journal *journal, int status, const char *message);

/* Appends a line of the policy, as an object with its `rule` and `source`. */
void events_add_rule(json_t *list, const struct setting *line);

/* The `host` and `port` of an event or of an answer to `why`. The caller frees "host:port". */
bool event_target(struct target *target, const json_t *event);
char *event_authority(const json_t *event);
