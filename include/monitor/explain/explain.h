#pragma once

/* Verdicts and rules as JSON, for `why` and `policy`. docs/commands.md lists the fields. */

#include "base/json.h"
#include "plan/path_rules.h"
#include "policy/judge.h"

/* While the per-host flag has not answered, the verdict is "pending". */
json_t *explain_host(const struct judge *judge, const struct target *target);

/* path is resolved. */
json_t *explain_path(const struct plan *plan, const char *path, bool write);

/* `request_target` is a path as a client would send it. */
json_t *explain_request(const struct judge *judge, const struct target *target, const char *method,
			const char *request_target);

/* `word` is for push_parse_ref(); a bad one gives NULL. An empty remote is the usual one. */
json_t *explain_push(const struct project *project, const struct judge *judge, const char *word,
		     const char *remote, const char *dir);

/* For a key of [lend], with notes on what it covers here; NULL for any other name. */
json_t *explain_lend(const struct project *project, const struct policy *launched,
		     const struct policy *now, const char *name);

/* A refusal if `lend = no`, or for a push `push = none`, holds; otherwise it has no verdict. */
json_t *explain_lending_off(const struct policy *policy, bool push);

/* The environment follows the policy of the launch. No value is ever part of an answer. */
json_t *explain_variable(const struct policy *launched, const struct policy *now, const char *name);
json_t *explain_policy(const struct project *project, const struct policy *launched,
		       const struct policy *policy);

/* For building answers. */

#define EXPLAIN_NO_CURE "no rule lifts this; do it outside the sandbox"
#define EXPLAIN_START_AGAIN "to get it, start projbox again"

void explain_set_verdict(json_t *answer, const char *verdict, const char *rule, const char *source,
			 const char *remedy);
void explain_add_note(json_t *answer, const char *format, ...) PRINTF(2);

/* Whether a `read`, `write` or `socket` line outweighs this restriction. */
bool explain_grant_lifts(const struct origin *origin);

/* The command that saves such a line for the path. The caller frees it. */
char *explain_grant_remedy(enum key_id key, const char *path);

/* Whether a running sandbox is given what a new line for a path grants. */
bool explain_grant_is_live(enum key_id key);
