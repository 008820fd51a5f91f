#pragma once

/*
 * The supervisor's part in serving clients that know no proxy. It gives the worker its sockets, and
 * answers the monitor's questions about the sandbox's own network.
 */

#include "run/ports.h"

struct transparent {
	struct ports *ports; /* and through it the sandbox, the monitor and the loop */
	int resolver;	     /* held back until the gateway is ready, so that queries wait */
	uv_poll_t poll;
	struct error obstacle; /* why the run has the proxy alone; empty if it does not */
	json_t *own_names;     /* their addresses, by name; read when they are first needed */
};

bool transparent_is_wanted(const struct settings *settings);

/* Fails with why a run under these settings would have the proxy alone. It tries the kernel. */
int transparent_check(const struct settings *settings, struct error *err);

/*
 * Corrects an answer of `why` for the way a client takes: it may need the proxy, or stay inside.
 * Outside a run, `transparent` has only its obstacle, and the caller releases its own_names.
 */
void transparent_explain(json_t *answer, struct transparent *transparent,
			 const struct judge *judge);

/* For monitor_config. */
struct inside_network transparent_inside(struct transparent *transparent);

/* Call it before the command starts. It waits for the gateway only if a rule allows an address. */
void transparent_start(struct transparent *transparent, struct ports *ports);

/* Call it once the command has started. */
void transparent_continue(struct transparent *transparent);

/* Advice for the exit report, which the caller frees, or NULL. The monitor must still exist. */
char *transparent_advice(const struct transparent *transparent);
