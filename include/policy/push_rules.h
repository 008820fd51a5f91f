#pragma once

/* The [git] push rules: what a push made with the user's identity may change. */

#include "policy/policy.h"

/* The `push` value that admits git's --push-option. */
#define PUSH_OPTIONS "--push-option"

/* Checks a `push` value and returns its one spelling, or NULL. */
char *push_check_value(const char *text, struct error *err);

/* The same for `push_also`, which adds to the `push` lines or the default, and replaces neither. */
char *push_check_addition(const char *text, struct error *err);

/* The same for `force`, which takes patterns alone. */
char *push_check_force(const char *text, struct error *err);

bool push_ref_is_valid(const char *ref);

struct push_command {
	enum push_action action;
	char old[65], new[65]; /* zeros for none */
	const char *ref;
};

/* Reads "OLD NEW REF", which it borrows from. */
bool push_read_command(struct push_command *command, const char *text);

/*
 * Reads a branch, a full ref, a refspec or PUSH_OPTIONS. Returns the ref that it would change,
 * which the caller frees, or NULL. An update cannot be told from PUSH_CREATE.
 */
char *push_parse_ref(const char *word, enum push_action *action);

enum branch_kind {
	BRANCH_OTHERS,
	BRANCH_AGENTS,	/* checked out at launch, or created on that remote from a sandbox */
	BRANCH_DEFAULT, /* the remote's HEAD */
};

/* It copies `rule` and `source`, and takes `remedy`. */
struct push_verdict push_refusal(const char *rule, const char *source, char *remedy);

/* `ref` is a full name, and is ignored for PUSH_OPTION. */
struct push_verdict push_decide(const struct policy *policy, enum push_action action,
				const char *ref, enum branch_kind kind);

#define PUSH_FORCE_RULE "others' commits stay"

/* Whether a push to the ref may drop commits that were not made in this clone. */
struct push_verdict push_decide_force(const struct policy *policy, const char *ref);

/* Whether anything at all may be written to a lent repository. Release the verdict. */
struct push_verdict push_may_write(const struct policy *policy, const struct lent *lent);
