#pragma once

/*
 * Makes the directories in which tools keep their files copy-on-write, as the presets say. Each is
 * a rule with ACCESS_COPY. A hidden path in one is left out of it, and the sandbox may make a file
 * of its own by that name.
 */

#include "plan/path_rules.h"

/* For Linux. Call it after the grants, so that what `write` names is written through. */
void overlays_add(struct plan *plan, const struct project *project, const struct policy *policy);

/* Applies the `pin_setting` lines. Call it last, as it copies only what the sandbox may read. */
void overlays_pin_settings(struct plan *plan, const struct project *project,
			   const struct policy *policy);

/* Gives a rule the access that it would have had without its overlay. `why` is a literal. */
void overlays_refuse(struct path_rule *rule, const char *why);

/* The overlay that a write to a resolved path goes to, or NULL. */
const struct path_rule *overlays_holding(const struct plan *plan, const char *path);

/* What becomes of such a write, or why path has no overlay, or NULL. The caller frees it. */
char *overlays_explain(const struct plan *plan, const char *path);

/* The value that a `fallback`, `fallback_append` or `pin` line gives its variable, or NULL. */
char *overlays_variable(const struct plan *plan, const struct project *project,
			const struct setting *line);
