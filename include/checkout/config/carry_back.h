#pragma once

/* The allowlist of changes to the private git config that may be applied to the real one. */

#include "checkout/config/config_merge.h"
#include "policy/policy.h"

/*
 * Returns those of the changes that are safe to make to `real`, the config outside the sandbox, and
 * adds the others to `unsafe`. config_merge.h describes the JSON forms.
 */
json_t *carry_back_select(const struct repo *repo, const struct policy *policy, json_t *real,
			  json_t *changes, json_t *unsafe);
