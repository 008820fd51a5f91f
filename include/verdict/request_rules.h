#pragma once

/* The [inspect] rules: which hosts the proxy looks inside, and which requests it admits there. */

#include "policy/judge.h"

/* Checks a route, "METHOD HOST[:PORT]/PATH", and returns its one spelling or NULL. */
char *request_check_route(const char *text, struct error *err);

/* Adds a checked `route` setting to the policy's indexes. */
int request_add_route(struct policy *policy, const struct setting *setting, struct error *err);

/* The `hosts`, `download`, `route` or [credentials] rule that opens the target's TLS, or NULL. */
const struct host_rule *request_inspecting_rule(const struct policy *policy,
						const struct target *target);

/*
 * The path of a request target, without its query, with escapes decoded and dot segments removed.
 * Returns NULL for one that servers could read in different ways. The caller frees it.
 */
char *request_normal_path(const char *request_target);

/* The target to forward, which the caller frees: if it has dot segments, the `path` that was
 * judged. */
char *request_plain_target(const char *request_target, const char *path);

/*
 * Whether `download` and `route` admit a request to an allowed host. `path` comes from
 * request_normal_path(), and may be NULL. A refusal has REASON_REQUEST.
 */
struct verdict request_decide(const struct policy *policy, const struct target *target,
			      const char *method, const char *path, bool upgrades);
