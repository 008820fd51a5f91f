#pragma once

/* Which changes to the private git config are applied to the real one. */

#include "policy/policy.h"
#include "run/private_config/config_merge.h"

/*
 * Returns those of the changes that are safe to make to `real`, the config as it stands outside,
 * and adds the others to `unsafe`. The forms are those of gitmerge.h.
 */
json_t *carry_back_select(const struct repo *repo, const struct policy *policy, json_t *real,
			  json_t *changes, json_t *unsafe);
