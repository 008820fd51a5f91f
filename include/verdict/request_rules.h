#pragma once

/* The [inspect] rules: which hosts the proxy looks inside, and which requests it admits there. */

#include "base/strv.h"
#include "verdict/verdict.h"

/* A verdict names the first kind that covers a host. */
enum request_rule {
	RULE_ROUTE,
	RULE_DOWNLOAD,
	RULE_SCAN, /* [inspect] hosts */
	RULE_CREDENTIAL,
	RULE_LOGIN,    /* [lend] registries */
	RULE_REGISTRY, /* an allow rule seeded for a package registry; it inspects nothing */
};

struct request_line {
	enum request_rule kind;
	char *host; /* a pattern */
	char *name; /* a credential's variable, a route's method, or a login's Authorization */
	char *path; /* a route's, percent-encoded, or a login's URL */
	char *text, *source;
	enum layer layer;
};

/* Zero one, add rules, and index it. The worker builds its copy from the monitor's `lines`. */
struct request_rules {
	struct request_line *lines;
	size_t line_count;
	struct ruleset hosts[RULE_REGISTRY]; /* of the lines of each other kind */
};

/* Copies the line, whose parts must have been checked. */
int request_rules_add(struct request_rules *rules, const struct request_line *line,
		      struct error *err);
void request_rules_index(struct request_rules *rules);
void request_rules_release(struct request_rules *rules);

/* Whether there is a line with exactly this host pattern, and with this name unless it is NULL. */
bool request_rules_has(const struct request_rules *rules, enum request_rule kind, const char *host,
		       const char *name);

/* Whether any host is inspected. */
bool request_rules_inspect_any(const struct request_rules *rules);

/* Checks a route, "METHOD HOST[:PORT]/PATH", and returns its one spelling or NULL. */
char *request_check_route(const char *text, struct error *err);

/* The `hosts`, `download`, `route` or [credentials] rule that has the target inspected, or NULL. */
const struct host_rule *request_inspecting_rule(const struct request_rules *rules,
						const struct target *target);

/*
 * The path of a request target, without its query, with escapes decoded and dot segments removed.
 * Returns NULL for one that servers could read in different ways. The caller frees it.
 */
char *request_normal_path(const char *request_target);

/* The target to forward, which the caller frees: with dot segments, the `path` that was judged. */
char *request_plain_target(const char *request_target, const char *path);

/*
 * Whether `download` and `route` admit a request to an allowed host. `path` comes from
 * request_normal_path(), and may be NULL. A refusal has REASON_REQUEST.
 */
struct verdict request_decide(const struct request_rules *rules, const struct target *target,
			      const char *method, const char *path, bool upgrades);

/* Whether `download` or `route` limits the requests to a target. */
bool request_is_limited(const struct request_rules *rules, const struct target *target);

/* What lifts a refusal of request_decide(). The caller frees it. */
char *request_remedy(const struct verdict *verdict, const struct target *target, const char *method,
		     const char *path);

/* The RULE_LOGIN line for a request, or NULL. `path` comes from request_normal_path(). */
const struct request_line *downloads_find_login(const struct request_rules *rules,
						const struct target *target, bool secure,
						const char *method, const char *path);
