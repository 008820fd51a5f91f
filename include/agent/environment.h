#pragma once

/* Builds the arguments and the environment of the sandboxed command. */

#include "monitor/monitor.h"
#include "plan/plan.h"

/* Appends the command's arguments, with those that its preset and --auto add. */
int environment_arguments(struct strv *argv, const struct project *project, struct error *err);

/* Builds the caller's environment without secrets, plus what the policy, proxy and git need. */
int environment_build(struct strv *env, const struct project *project, const struct policy *policy,
		      const struct plan *plan, struct monitor *monitor, int proxy_port,
		      struct error *err);
