#pragma once

/* On macOS a program inside cannot reach a server inside unless the profile opens its port. */

#include "base/json.h"
#include "sandbox/sandbox.h"

/* Returns the port of a server inside that cannot be reached from there, or 0. */
int loopback_find_closed(struct sandbox *sandbox, const struct plan *plan);

/* The exit report's line for that port, which the caller frees. */
char *loopback_advice(const struct policy *policy, int port);

/* Corrects what `why` says of a port of this machine, which needs no proxy if the profile opens it.
 */
void loopback_explain(json_t *answer, const struct plan *plan, const struct policy *policy,
		      const struct target *target);
