#pragma once

/* What the command is started with. */

#include "monitor/monitor.h"
#include "plan/plan.h"

/* The command's words, with what its preset and --auto add. */
int environment_arguments(struct strv *argv, const struct project *project, struct error *err);

/* The caller's variables less the secret ones, and what the policy, the proxy and git need. */
int environment_build(struct strv *env, const struct project *project, const struct policy *policy,
		      const struct plan *plan, struct monitor *monitor, int proxy_port,
		      struct error *err);
