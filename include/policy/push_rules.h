#pragma once

/* The [git] push rules: what a push made with the user's identity may change. */

#include "policy/policy.h"

/* The `push` value that admits git's --push-option. */
#define PUSH_OPTIONS "--push-option"

/* Checks a `push` value and returns its one spelling, or NULL. */
char *push_check_value(const char *text, struct error *err);

/* The same for `push_also`, which adds to the `push` lines or the default, and replaces neither. */
char *push_check_addition(const char *text, struct error *err);

bool push_ref_is_valid(const char *ref);

/*
 * Reads a branch, a full ref, a refspec or PUSH_OPTIONS. Returns the ref that it would change,
 * which the caller frees, or NULL. An update cannot be told from PUSH_CREATE.
 */
char *push_parse_ref(const char *word, enum push_action *action);

/*
 * `ref` is a full name, and is ignored for PUSH_OPTION. `is_agents` says that the branch was
 * checked out at launch, or was created on that remote from a sandbox.
 */
struct push_verdict push_decide(const struct policy *policy, enum push_action action,
				const char *ref, bool is_agents);

/* Whether anything at all may be written to a lent repository. Release the verdict. */
struct push_verdict push_may_write(const struct policy *policy, const struct lent *lent);
