#pragma once

/* The system's name look-up, off the loop, with a short memory that all connections share. */

#include "base/poller.h"
#include "verdict/host.h"

#define RESOLVER_MAX_LOOKUPS 64
#define RESOLVER_MAX_ADDRESSES 16

struct resolver;

struct answer {
	struct address addresses[RESOLVER_MAX_ADDRESSES];
	size_t count;
};

/* `answered` is called whenever a look-up ends. */
struct resolver *resolver_new(uv_loop_t *loop, struct poller *poller,
			      void (*answered)(void *context), void *context);

/*
 * Returns 1 with the answer, 0 while the look-up runs, or -1. err->code is then ENOENT if the name
 * was looked up in vain, and 0 if this machine lacked the means to look it up.
 */
int resolver_get(struct resolver *resolver, const char *name, struct answer *answer,
		 struct error *err);

/* Does not wait for look-ups that still run. */
void resolver_free(struct resolver *resolver);
