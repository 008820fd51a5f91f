#pragma once

/* The per-host boolean flag: one cached look-up for each host that the agent asks for. */

#include "launchdarkly/analytics.h"
#include "policy/judge.h"

/*
 * Each look-up discloses a name that the agent chose, and may be billed. So a run makes them for
 * only this many hosts, besides those that a local rule names exactly.
 */
#define HOST_FLAG_MAX_HOSTS 256

struct host_flag_config {
	uv_loop_t *loop;
	struct fetcher *fetcher;
	const struct service *service;
	const struct judge *judge;
	struct analytics *analytics; /* may be NULL */
	void (*changed)(void *context);
	/* Reports a message for the log. `result` may be NULL. */
	void (*note)(void *context, const char *message, const json_t *result);
	void *context;
};

struct host_flag;

struct host_flag *host_flag_start(const struct host_flag_config *config);

/* A judge's ask(), whose context is the struct host_flag. */
enum opinion host_flag_ask(void *context, const struct target *target);

/* Expires the cache, so that each host is looked up again at its next use. */
void host_flag_expire(struct host_flag *flag);
void host_flag_stop(struct host_flag *flag);

/* Maps a flag result to allow, deny or no opinion. NULL is an absent flag. */
enum opinion host_flag_opinion(const json_t *result, bool strict);
