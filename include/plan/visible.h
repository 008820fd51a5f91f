#pragma once

/* Adds the read-only base of a plan, before any path is made writable. */

#include "plan/path_rules.h"

/* Adds the rules for the root, the private temporary directories and the home. */
void visible_add_base(struct plan *plan, const struct policy *policy);

/* Makes installed tools and git configuration readable inside hidden or private directories. */
void visible_add_tools(struct plan *plan, const struct project *project,
		       const struct policy *policy);

/* Shows the scripts below the agent's real state that its settings run, and warns of the rest. */
void visible_add_named(struct plan *plan, const struct project *project);

/* Makes the private directories that lead to a path of the host's, as in /tmp, read-only. */
void visible_seal_scratch(struct plan *plan);

/* Makes the links on the way to a granted path visible, wherever they lie. */
void visible_show_links(struct plan *plan, const struct strv *links, struct origin origin);
