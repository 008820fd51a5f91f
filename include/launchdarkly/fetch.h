#pragma once

/* HTTP requests on a libuv loop. Nothing here ever waits for a server or a resolver. */

#include "base/file.h"
#include "launchdarkly/wakeup.h"

#define FETCH_BODY_MAX (4 * MIB)

/* How to reach the service. The user's proxy variables are libcurl's to read. */
struct fetch_route {
	uv_loop_t *loop;	/* its `data` must start as NULL, and keeps libcurl's connections */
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

typedef void fetch_done(void *context, const struct fetch_reply *reply);

struct fetch_call {
	const char *url;
	const char *body;	    /* makes it a POST */
	const char *const *headers; /* ends with NULL; may itself be NULL */
	uint64_t timeout_ms;	    /* for the whole answer, or for a stream's first bytes */
	uint64_t silence_ms;	    /* not 0 for an event stream: the longest gap between bytes */
	/* A stream's bytes. Without it, a stream is done at its first. */
	void (*receive)(void *context, const char *bytes, size_t len);
	fetch_done *done;
	void *context;
};

struct fetch;

/* Call it first. libcurl brings some thirty libraries, which most launches do not need. */
int fetch_load_libcurl(struct error *err);

/*
 * The callbacks come from the loop, never from here, and may start and cancel requests. The
 * request is gone by the time done() is called.
 */
struct fetch *fetch_start(const struct fetch_route *route, const struct fetch_call *call);

/* Ends a request, if there is one, without calling done(), and sets the pointer to NULL. */
void fetch_cancel(struct fetch **fetch);

/* Waits for a request without callbacks, on another loop. The caller releases the body. */
void fetch_now(struct fetch_route route, struct fetch_call call, struct fetch_reply *reply);
