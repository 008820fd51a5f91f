#pragma once

/* Shows the user's settings files without their secrets, with what they source or run. */

#include "plan/plan.h"

/* For git's config, and the presets' `settings` lines. It comes after grants and restrictions. */
void tool_settings_show(struct plan *plan, const struct project *project,
			const struct policy *policy);
