#pragma once

/* What the rules decided, and what the user can do about a refusal. */

#include "verdict/ruleset.h"

/* Where a rule comes from, in the order in which the layers apply. */
enum layer {
	LAYER_PRESET,
	LAYER_SYSTEM,
	LAYER_USER,
	LAYER_REPO,
	LAYER_APPROVAL, /* no longer in the repository's file, but still approved */
	LAYER_RULES,
	LAYER_OPTIONS,
	LAYER_FLAG,
};

enum reason {
	REASON_ALLOWED,
	REASON_PENDING,	 /* waiting for the per-host flag */
	REASON_UNLISTED, /* no rule allows it */
	REASON_DENIED,	 /* a deny rule */
	REASON_KILLED,
	REASON_GUARDED, /* an address that needs to be named */
	REASON_REQUEST, /* [inspect] does not admit the request */
};

/* The strings are constants, or borrowed from the rules. */
struct verdict {
	enum reason reason;
	const char *rule, *source;
	enum layer layer;
	bool exact;		       /* allowed by its very name, not by a wildcard */
	const struct pattern *pattern; /* of the rule, if it is a host rule */
	const char *note; /* the flag's; or for an unlisted host, the unapproved line that has it */
};

extern const struct verdict verdict_unlisted;

struct verdict verdict_by_rule(enum reason reason, const struct host_rule *rule);

/* Whether it is neither an allowance nor pending. */
bool verdict_refuses(const struct verdict *verdict);

/* What the user can do, which the caller frees. `address` was refused, or if NULL the name. */
char *verdict_remedy(const struct verdict *verdict, const struct target *target,
		     const struct address *address);

/* The remedy that is one `projbox allow`. `option` is "" for a host. The command comes last. */
char *verdict_grant(const char *option, const char *value, bool is_live);

enum push_action { PUSH_CREATE, PUSH_UPDATE, PUSH_DELETE, PUSH_OPTION };
extern const char *const push_actions[]; /* their names */

struct push_verdict {
	bool allowed;
	char *rule, *source;
	char *remedy; /* for a refusal, the command that would allow it */
};

void push_verdict_release(struct push_verdict *verdict);
