#pragma once

/*
 * Makes the directories in which tools keep their files copy-on-write, as the presets say. Each is
 * a rule with ACCESS_COPY. A hidden path in one is left out of it, and the sandbox may make a file
 * of its own by that name.
 *
 * A directory that many tools share, such as ~/.cache, is instead private under `home = hidden`.
 * Its rule hides the user's files, and the sandbox writes straight to its layer. The ACCESS_COPY
 * rules directly in it are parts of one overlay of the user's directory, which has the same layer.
 */

#include "plan/path_rules.h"

/* The directories that the presets name for tools. */
struct places {
	struct place *items;
	size_t len;
	struct strv private_dirs;
};

/* Finds them, and shows them read-only. Call it before anything else in them is shown. */
void overlays_show(struct places *places, struct plan *plan, const struct project *project,
		   const struct policy *policy);

/* For Linux. Call it after the grants, so that what `write` names is written through. */
void overlays_add(const struct places *places, struct plan *plan, const struct project *project,
		  const struct policy *policy);
void overlays_release(struct places *places);

/* The rule whose layer takes the writes below this one, which may be itself; NULL if none does. */
const struct path_rule *overlays_owner(const struct plan *plan, const struct path_rule *rule);

/* Applies the `pin_setting` lines. Call it last, as it copies only what the sandbox may read. */
void overlays_pin_settings(struct plan *plan, const struct project *project,
			   const struct policy *policy);

/* Gives a layer's rules the access that they would have had without it. `why` is a literal. */
void overlays_refuse(struct plan *plan, struct path_rule *owner, const char *why);

/* The overlay that a write to a resolved path goes to, or NULL. */
const struct path_rule *overlays_holding(const struct plan *plan, const char *path);

/* What becomes of such a write, or why path has no overlay, or NULL. The caller frees it. */
char *overlays_explain(const struct plan *plan, const char *path);

/* The value that a `fallback`, `fallback_append` or `pin` line gives its variable, or NULL. */
char *overlays_variable(const struct plan *plan, const struct project *project,
			const struct setting *line);
