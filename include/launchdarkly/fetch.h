#pragma once

/* HTTP requests on a libuv loop. Nothing here ever waits for a server or a resolver. */

#include "base/file.h"
#include "launchdarkly/wakeup.h"

#define FETCH_BODY_MAX (4 * MIB)

/* How to reach the service. The user's proxy variables are libcurl's to read. */
struct fetch_route {
	char *ca_file, *ca_dir; /* NULL for the system's */
	char *system_file;	/* the fallback when libcurl's built-in bundle path is unusable */
	bool direct;		/* bypass any proxy */
};

struct fetch_reply {
	int status; /* 0 if no answer came */
	struct buf body;
	char problem[320]; /* empty for a complete answer with a status of 2xx */
	bool bad_certificate;
	uint64_t retry_after_ms;
};

struct fetch_call {
	const char *url;
	const char *body;	    /* makes it a POST */
	const char *const *headers; /* ends with NULL; may itself be NULL */
	uint64_t timeout_ms;	    /* for the whole answer, or for a stream's first bytes */
	uint64_t silence_ms;	    /* not 0 for an event stream: the longest gap between bytes */
	void (*receive)(void *context, const char *bytes, size_t len); /* a stream's bytes */
	void (*done)(void *context, const struct fetch_reply *reply);
	void *context;
};

struct fetcher;
struct fetch;

/* libcurl must have been loaded. The route must outlive the fetcher. */
struct fetcher *fetcher_new(uv_loop_t *loop, const struct fetch_route *route);

/* Cancels the remaining requests. Must not be called from a request's callbacks. */
void fetcher_free(struct fetcher *fetcher);

/*
 * The callbacks come from the loop, never from here, and may start and cancel requests. The
 * request is gone by the time done() is called.
 */
struct fetch *fetch_start(struct fetcher *fetcher, const struct fetch_call *call);

/* Ends a request, if there is one, without calling done(), and sets the pointer to NULL. */
void fetch_cancel(struct fetch **fetch);

/*
 * Makes one request on a loop of its own, ignoring the call's callbacks. A stream ends at its
 * first bytes. The caller releases the reply's body.
 */
void fetch_now(const struct fetch_route *route, struct fetch_call call, struct fetch_reply *reply);
