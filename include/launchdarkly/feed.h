#pragma once

/* Keeps the policy flag's result current: by a stream, and by polls while that is down. */

#include "launchdarkly/service.h"

struct feed_config {
	uv_loop_t *loop;
	struct fetcher *fetcher;
	const struct service *service;
	bool once;		 /* a single poll */
	long long saved_version; /* of the flag, as an earlier run saw it, or -1 */
	/* The flag's result, which may be unchanged, or NULL if the service has no such flag. */
	void (*result)(void *context, const json_t *result);
	/* The service has announced a change, to this flag or another. */
	void (*announced)(void *context);
	/* The last result is still current. */
	void (*alive)(void *context);
	/* Neither the stream nor a poll gives the result. It keeps trying. */
	void (*failed)(void *context, const char *why);
	void *context;
};

struct feed;

struct feed *feed_start(const struct feed_config *config);

/* Must not be called from the feed's own callbacks. */
void feed_stop(struct feed *feed);
