#pragma once

/* With `[network] ask`, a connection to an unlisted host waits for the user to allow or deny it. */

#include "monitor/monitor.h"

/* Returns a new array, with the `host` and `port` of each target that is held, each once. */
json_t *held_describe(const struct monitor *monitor);

/* Whether the agent, which may be NULL, contacts the target unasked and works without it. */
bool held_is_background(const struct preset *agent, const struct target *target);
