#pragma once

/* The first layers of a plan: what the sandbox sees of the machine, before anything is writable. */

#include "plan/path_rules.h"

/* The system, the private directories and the home. */
void visible_add_base(struct plan *plan, const struct policy *policy);

/* Shows what ordinary work needs from below private and hidden directories. */
void visible_add_tools(struct plan *plan, const struct project *project,
		       const struct policy *policy);

/* Shows the scripts below the agent's real state that its settings run, and warns of the rest. */
void visible_add_named(struct plan *plan, const struct project *project);

/* Makes the directories that lead through /tmp to something of the host's read-only. */
void visible_seal_scratch(struct plan *plan);

/* Makes the links on the way to a granted path visible, wherever they lie. */
void visible_show_links(struct plan *plan, const struct strv *links, struct origin origin);
