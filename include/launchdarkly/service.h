#pragma once

/* The [launchdarkly] settings, the service's URLs, and the evaluation context. */

#include "base/json.h"
#include "launchdarkly/fetch.h"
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

void service_init(struct service *service, const struct project *project,
		  const struct policy *policy);
void service_release(struct service *service);

/* "host/path" of `origin` or else the first remote, or the directory's name. Caller frees it. */
char *service_repo_key(const struct repo *repo);

/* The caller frees these. */
char *service_poll_url(const struct service *service, const json_t *context);
char *service_stream_url(const struct service *service);
char *service_events_url(const struct service *service);

/* A failed request in a few words, which the caller frees. */
char *service_explain(const struct service *service, const struct fetch_reply *reply);
