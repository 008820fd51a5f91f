#pragma once

/* The [launchdarkly] settings, the evaluation context, and how to talk to the service. */

#include "base/json.h"
#include "launchdarkly/fetch.h"
#include "launchdarkly/results.h"
#include "policy/policy.h"

struct region {
	const char *name, *domain;
};

/* Ends with a row whose name is NULL. */
extern const struct region service_regions[];

struct service {
	char *client_id, *flag;
	char *host_flag;	     /* may be NULL */
	char *url;		     /* a Relay Proxy, or NULL */
	const struct region *region; /* unused when there is a url */
	bool flag_optional;	     /* only a host_flag is named, so `flag` need not exist */
	bool required, strict, events;
	char *user;
	json_t *context; /* of the user, the repository and the agent */
	struct fetch_route route;
	const char *ignored_variable; /* a CA variable that names an agent-writable path */
};

#define AUTO_SERVICE AUTO(service_release)

/* `loop` may be NULL, if only fetch_now() is used. */
void service_init(struct service *service, uv_loop_t *loop, const struct project *project,
		  const struct policy *policy);
void service_release(struct service *service);

/* "host/path" of `origin` or else the first remote, or the directory's name. Caller frees it. */
char *service_repo_key(const struct repo *repo);

enum endpoint { ENDPOINT_POLL, ENDPOINT_STREAM, ENDPOINT_EVENTS };

/* The caller frees it. */
char *service_url(const struct service *service, enum endpoint endpoint, const json_t *context);

/* A failed request in a few words, which the caller frees. */
char *service_explain(const struct service *service, const struct fetch_reply *reply);

/* Asks for the flags of a context. */
struct fetch *service_poll(const struct service *service, const json_t *context, fetch_done *done,
			   void *done_context);

/* Takes the reply to a poll. Returns what is wrong with it, which the caller frees, or NULL. */
char *service_read_poll(const struct service *service, const struct fetch_reply *reply,
			struct results *results);

/* Whether a failure is transient. A 4xx is not, except 400, 408 and 429. */
bool service_is_transient(int status);

/* The retry delay after a failure that follows `failures` others. */
uint64_t service_backoff_ms(unsigned failures, const struct fetch_reply *reply);
