#pragma once

#include "launchdarkly/fetch.h"

/* Whether asking again soon could help: not after a 4xx other than 400, 408 and 429. */
bool backoff_is_passing(int status);

/* How long to wait after a failure that follows `failures` others. `chance` is any random number.
 */
uint64_t backoff_ms(unsigned failures, const struct fetch_reply *reply, uint32_t chance);
uint32_t backoff_chance(void);
