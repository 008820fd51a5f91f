#include "launchdarkly/backoff.h"

#define LONGEST_MS (5 * MINUTE_MS)
#define LONGEST_TRANSIENT_MS (30 * SECOND_MS)

bool backoff_is_transient(int status)
{
	return status / 100 != 4 || status == 400 || status == 408 || status == 429;
}

uint64_t backoff_ms(unsigned failures, const struct fetch_reply *reply, uint32_t jitter)
{
	uint64_t delay = failures < 5 ? SECOND_MS << failures : LONGEST_TRANSIENT_MS;

	if (!backoff_is_transient(reply->status))
		delay = LONGEST_MS;
	/* Jitter keeps all of a company's runs from retrying at the same moment. */
	delay -= jitter % (delay / 2 + 1);
	if (reply->retry_after_ms > delay)
		delay = reply->retry_after_ms;
	return delay < LONGEST_MS ? delay : LONGEST_MS;
}

uint32_t backoff_jitter(void)
{
	uint32_t jitter = 0;

	uv_random(NULL, NULL, &jitter, sizeof(jitter), 0, NULL);
	return jitter;
}
