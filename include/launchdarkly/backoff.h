#pragma once

#include "launchdarkly/fetch.h"

/* Whether a failure is transient. A 4xx is not, except 400, 408 and 429. */
bool backoff_is_transient(int status);

/* The retry delay after a failure that follows `failures` others. `jitter` is a random number. */
uint64_t backoff_ms(unsigned failures, const struct fetch_reply *reply, uint32_t jitter);
uint32_t backoff_jitter(void);
