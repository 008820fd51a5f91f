#pragma once

/* What the user's MCP servers get inside, and what they lack. policy/seed/mcp.h reads them. */

#include "plan/plan.h"

/*
 * For an agent that starts its servers with a bare environment: appends the arguments that give
 * each the variables which projbox has set in env.
 */
void mcp_servers_arguments(struct strv *args, const struct strv *env, const struct project *project,
			   const struct policy *policy, const struct plan *plan);

/* Names each host, registry and variable that a server needs and does not get, with the cure. */
void mcp_servers_warn(const struct strv *env, const struct project *project,
		      const struct policy *policy, const struct plan *plan);
