#pragma once

/* Sends usage events, so that LaunchDarkly does not show the flags as unused. Best effort. */

#include "launchdarkly/service.h"

struct analytics;

struct analytics *analytics_start(uv_loop_t *loop, struct fetcher *fetcher,
				  const struct service *service);

/* The rest accept NULL, for when analytics are off. */
void analytics_identify(struct analytics *analytics, json_t *context);

/* Counts one use of a flag. `result` is NULL if the flag is absent. */
void analytics_count(struct analytics *analytics, const char *flag, json_t *context,
		     const json_t *result);

/* Blocks for at most half a second, to send what is left. */
void analytics_stop(struct analytics *analytics);
