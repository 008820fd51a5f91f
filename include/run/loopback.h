#pragma once

/* On macOS a program inside cannot reach a server inside unless the profile opens its port. */

#include "base/json.h"
#include "sandbox/sandbox.h"

/*
 * Looks for a server inside that other programs inside cannot reach, and stores its port in *port,
 * which starts at 0. An ephemeral port, such as that of an agent's login, is replaced once a fixed
 * one is found.
 */
void loopback_find_closed(int *port, struct sandbox *sandbox, const struct plan *plan);

/* The exit report's line for that port, which the caller frees. */
char *loopback_advice(const struct policy *policy, int port);

/* Corrects what `why` says of a local port, which needs no proxy if the profile opens it. */
void loopback_explain(json_t *answer, const struct plan *plan, const struct policy *policy,
		      const struct target *target);
