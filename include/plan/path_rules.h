#pragma once

/* Looks up and edits a plan's path rules. */

#include "plan/plan.h"

#define OVERLAYS_RULE "copy-on-write"
#define ORIGIN_BUILT_IN(text) ((struct origin){ text, "built-in", LAYER_PRESET, RESTRICTION_NONE })

/* Returns the rule that governs a resolved path, which is the deepest one at or above it. */
const struct path_rule *path_rules_governing(const struct plan *plan, const char *path);

/* Returns the rule that governs the parent of a rule's path, or NULL for "/". */
const struct path_rule *path_rules_enclosing(const struct plan *plan, const struct path_rule *rule);

/* The index of the first rule that is not before path. Those at and below it follow from there. */
size_t path_rules_position(const struct plan *plan, const char *path);

/* Whether any rule names something strictly below a directory. */
bool path_rules_has_rule_below(const struct plan *plan, const char *dir);

/* Visits the rules strictly below top. `after` is top at first; NULL ends them. */
const struct path_rule *path_rules_next_below(const struct plan *plan, const struct path_rule *top,
					      const struct path_rule *after);

/* Whether any rule below top is not hidden. */
bool path_rules_shows_something(const struct plan *plan, const struct path_rule *top);

/* Whether the sandbox can change the host's file at a resolved path. */
bool path_rules_is_writable(const struct plan *plan, const char *path);

/* Whether, on Linux, the agent could create the missing path of a `hide` or `readonly` rule. */
bool path_rules_can_be_created(const struct plan *plan, const struct path_rule *rule);

struct path_verdict {
	enum access access;
	struct origin origin; /* borrowed from the plan */
	const struct path_rule *rule;
};

/* Decides the access to a resolved path, from the rules and the patterns. */
struct path_verdict path_rules_decide(const struct plan *plan, const char *path);

/* Sets the access to path; deeper rules stay. The returned rule is valid until the next edit. */
struct path_rule *path_rules_set(struct plan *plan, const char *path, enum access access,
				 struct origin origin);

/*
 * Lowers the access to path, and to all below it, to at most `access`. It never grants. Returns
 * the rule for path, or NULL if none was needed.
 */
struct path_rule *path_rules_limit(struct plan *plan, const char *path, enum access access,
				   struct origin origin);

/* Orders paths as plan->rules is ordered. */
int path_rules_compare(const char *a, const char *b);

/* Gives a built-in rule to a directory that the launch is to create. */
void path_rules_add_own_dir(struct plan *plan, const char *path, enum access access,
			    const char *what);

/* Whether a rule, a line or a pattern hides something in dir, or would if it were made. */
bool path_rules_may_hold_hidden(const struct plan *plan, const char *dir);
