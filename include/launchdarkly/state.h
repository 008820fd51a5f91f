#pragma once

/* What the parts behind flags.h share. */

#include "launchdarkly/effective_rules.h"
#include "launchdarkly/flags.h"
#include "launchdarkly/service.h"

struct flags {
	struct flags_config config;
	struct service service;
	struct effective_rules rules;
	bool is_unsaved; /* the saved file may lack the latest value */

	/* The rules as they were last published. */
	struct flag_rules *flag_rules;
	json_t *description;

	struct feed *feed;
	struct host_flag *host_flag; /* may be NULL */
	struct analytics *analytics; /* may be NULL */
	struct wakeup *deadline;     /* for the first data, and then for the next contact */
	bool awaited;
};

/* The policy flag's result, which may be unchanged, or NULL if the service has no such flag. */
void flags_take_result(struct flags *flags, const json_t *result);

/* The last result is still current. */
void flags_keep_contact(struct flags *flags);
void flags_lose_contact(struct flags *flags, const char *why);

/* A new event for the journal. `reason` may be NULL, and `version` -1. */
json_t *flags_event(const struct flags *flags, const char *flag, long long version,
		    const char *reason, const char *message);

/* saved.c: applies the denies and the kill switch of an earlier run. Having none is no error. */
int saved_load(struct effective_rules *rules, const struct flags *flags, struct error *err);

/* feed.c */
struct feed *feed_start(struct flags *flags);
void feed_stop(struct feed *feed);

/*
 * host_flag.c. Each look-up discloses a name that the agent chose, and may be billed. So a run
 * makes them for only this many hosts, besides those that a local rule names exactly.
 */
#define HOST_FLAG_MAX_HOSTS 256

/* Sets the judge's ask(). */
struct host_flag *host_flag_start(struct flags *flags);

/* Expires the cache, so that each host is looked up again at its next use. */
void host_flag_expire(struct host_flag *flag);
void host_flag_stop(struct host_flag *flag);

/* Maps a flag result to allow, deny or no opinion. NULL is an absent flag. */
enum opinion host_flag_opinion(const json_t *result, bool strict);

/* analytics.c. All but the first accept NULL, for when analytics are off. */
struct analytics *analytics_start(const struct service *service);
void analytics_identify(struct analytics *analytics, json_t *context);

/* Counts one use of a flag. `result` is NULL if the flag is absent. */
void analytics_count(struct analytics *analytics, const char *flag, json_t *context,
		     const json_t *result);

/* Blocks for at most half a second, to send what is left. */
void analytics_stop(struct analytics *analytics);
