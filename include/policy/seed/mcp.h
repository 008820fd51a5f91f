#pragma once

/* The MCP servers in the user's own settings of an agent, and the hosts that they need. */

#include "base/json.h"
#include "policy/policy.h"

/* Returns a new object of the servers that are switched on, by name, in one `mcp_file`. */
json_t *mcp_read(const struct project *project, const struct setting *line, const char *path);

/* Appends the hosts that a server is reached at, as `allow` takes them. */
void mcp_hosts(struct strv *hosts, const json_t *server);

/* The toolchain preset whose registry a server is started from, or NULL. */
const char *mcp_toolchain(const struct project *project, const json_t *server);

/* Adds `allow` and `registries` lines for the servers of the trusted files. */
void mcp_seed(struct settings *list, const struct project *project);
