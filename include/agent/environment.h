#pragma once

/* Builds the arguments and the environment of the sandboxed command. */

#include "monitor/monitor.h"
#include "plan/plan.h"

/* Refuses options that make no sense for the command. */
int environment_check(const struct project *project, struct error *err);

/* Builds the caller's environment without secrets, plus what the policy, proxy and git need. */
int environment_build(struct strv *env, const struct project *project, const struct policy *policy,
		      const struct plan *plan, struct monitor *monitor, int proxy_port,
		      struct error *err);

/*
 * Appends the command's arguments, with those that its preset, --auto and a shell's prompt add.
 * env is what environment_build() made; the prompt may add to it.
 */
int environment_arguments(struct strv *argv, struct strv *env, const struct project *project,
			  const struct policy *policy, const struct plan *plan, struct error *err);
