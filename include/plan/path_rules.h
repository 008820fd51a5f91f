#pragma once

/* Reading and editing a plan's path rules. */

#include "plan/plan.h"

/* Why a rule exists. */
struct origin {
	const char *rule, *source;
	enum layer layer;
	enum restriction restriction;
};

#define ORIGIN_BUILT_IN(text) ((struct origin){ text, "built-in", LAYER_PRESET, RESTRICTION_NONE })

/* The rule that governs a resolved path: the deepest at or above it. */
const struct path_rule *path_rules_governing(const struct plan *plan, const char *path);

/* The rule that would govern a rule's path, if that rule were not there. NULL for "/". */
const struct path_rule *path_rules_enclosing(const struct plan *plan, const struct path_rule *rule);

/* The index of the first rule that is not before path. Those at and below it follow from there. */
size_t path_rules_position(const struct plan *plan, const char *path);

/* Whether any rule names something strictly below a directory. */
bool path_rules_has_rule_below(const struct plan *plan, const char *dir);

/* Whether the sandbox can change the host's file at a resolved path. */
bool path_rules_is_writable(const struct plan *plan, const char *path);

/* Whether a `hide` or `readonly` rule lies where Linux lets the agent create it, if it is missing.
 */
bool path_rules_can_be_created(const struct plan *plan, const struct path_rule *rule);

struct path_verdict {
	enum access access;
	struct origin origin; /* borrowed from the plan */
	const struct path_rule *rule;
};

/* What the sandbox may do with a resolved path, by the rules and the patterns. */
struct path_verdict path_rules_decide(const struct plan *plan, const char *path);

/* Gives path an access, leaving deeper rules. Returns the rule, which holds until the next edit. */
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
