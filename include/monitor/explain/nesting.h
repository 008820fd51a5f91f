#pragma once

/* Why a sandbox or a container can or cannot start inside. */

#include "plan/plan.h"

/* The answer of `why`, if HOST:PORT is really a program that the presets' `nests` has; or NULL. */
json_t *explain_nesting(const struct policy *policy, const struct plan *plan,
			const char *authority);

/* A line for the report, which the caller frees; NULL if the agent was only probing. */
char *explain_nesting_refusal(const struct policy *policy, const struct plan *plan,
			      const char *command_line);
