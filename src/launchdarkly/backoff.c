#include "launchdarkly/backoff.h"

#define LONGEST_MS (5 * MINUTE_MS)
#define LONGEST_PASSING_MS (30 * SECOND_MS)

bool backoff_is_passing(int status)
{
	return status / 100 != 4 || status == 400 || status == 408 || status == 429;
}

uint64_t backoff_ms(unsigned failures, const struct fetch_reply *reply, uint32_t chance)
{
	uint64_t delay = failures < 5 ? SECOND_MS << failures : LONGEST_PASSING_MS;

	if (!backoff_is_passing(reply->status))
		delay = LONGEST_MS;
	/* Spread out, so that a company's runs do not all return at the same moment. */
	delay -= chance % (delay / 2 + 1);
	if (reply->retry_after_ms > delay)
		delay = reply->retry_after_ms;
	return delay < LONGEST_MS ? delay : LONGEST_MS;
}

uint32_t backoff_chance(void)
{
	uint32_t chance = 0;

	uv_random(NULL, NULL, &chance, sizeof(chance), 0, NULL);
	return chance;
}
