#pragma once

/*
 * The supervisor's part in serving clients that know no proxy. It gives the worker its sockets, and
 * answers the monitor's questions about the sandbox's own network.
 */

#include "run/ports.h"

struct transparent {
	struct ports *ports; /* and through it the sandbox, the monitor and the loop */
	int resolver;	     /* held back until the gateway is ready, so that queries wait */
	uv_poll_t queries, poll;
	struct error obstacle; /* why there is no gateway; empty if there is one */
	json_t *own_names;     /* the sandbox's own host names, read on first use */
};

bool transparent_is_wanted(const struct settings *settings);

/* Fails, with the reason, if these settings or this kernel rule out transparent networking. */
int transparent_check(const struct settings *settings, struct error *err);

/*
 * Adds to an answer of `why` that the client must use the proxy, or that its connection stays
 * inside the sandbox. Outside a run, set only `obstacle`, and release own_names afterwards.
 */
void transparent_explain(json_t *answer, struct transparent *transparent,
			 const struct judge *judge);

/* For monitor_config. */
struct inside_network transparent_inside(struct transparent *transparent);

/* Call it before the command starts. It waits for the gateway only if a rule allows an address. */
void transparent_start(struct transparent *transparent, struct ports *ports);

/*
 * Begins the gateway, unless a DNS query has. Call it once the command has had time to start, which
 * making a network would slow.
 */
void transparent_continue(struct transparent *transparent);

/* Advice for the exit report, which the caller frees, or NULL. The monitor must still exist. */
char *transparent_advice(const struct transparent *transparent);
