#pragma once

/* Which changes to the private git config are applied to the real one. */

#include "policy/policy.h"

struct carryback {
	const struct repo *repo;
	const struct policy *policy;
	const struct gitconfig *real;  /* the file as it stands outside */
	const struct gitconfig *added; /* all that the agent has set */
};

/* A NULL value is the key's removal. */
bool carryback_is_safe(const struct carryback *facts, const char *key, const char *value);
