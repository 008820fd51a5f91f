#pragma once

/* The first layers of a plan: what the sandbox sees of the machine, before anything is writable. */

#include "policy/paths.h"

/* The system, the home, and what must show through private or hidden directories. */
void view_add_base(struct plan *plan, const struct project *project, const struct policy *policy);

/* The presets' hidden paths, and every agent's real state. */
void view_add_hides(struct plan *plan, const struct project *project, const struct policy *policy);

/* Makes the links on the way to a granted path visible, wherever they lie. */
void view_show_links(struct plan *plan, const struct strv *links, struct origin origin);
