#pragma once

/* The system's name look-up, off the loop, with a short memory that all connections share. */

#include "base/poller.h"
#include "verdict/host.h"

#define RESOLVER_MAX_LOOKUPS 64
#define RESOLVER_MAX_ADDRESSES 16
#define RESOLVER_REMEMBERED 256

struct answer {
	struct address addresses[RESOLVER_MAX_ADDRESSES];
	size_t count;
};

struct lookup_result {
	int status, code; /* of getaddrinfo(), and errno */
	struct answer answer;
};

struct lookup {
	struct resolver *resolver;
	char name[HOST_MAX + 1];
	struct watch *watch; /* while it runs */
	uint64_t expires_ms;
	struct lookup_result report;
};

/* Set the first four members, and zero the rest. */
struct resolver {
	uv_loop_t *loop;
	struct poller *poller;
	void (*answered)(void *context); /* called whenever a look-up ends */
	void *context;
	size_t count, running;
	struct lookup entries[RESOLVER_REMEMBERED];
};

/*
 * Returns 1 with the answer, 0 while the look-up runs, or -1. err->code is then ENOENT if the name
 * was looked up in vain, and 0 if this machine lacked the means to look it up.
 */
int resolver_get(struct resolver *resolver, const char *name, struct answer *answer,
		 struct error *err);
