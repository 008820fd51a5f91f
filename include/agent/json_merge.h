#pragma once

/* A three-way merge of the user's JSON settings into the sandbox's copy, which also changes. */

#include "base/json.h"

/*
 * Applies to `inside` what the user changed between `before`, which may be NULL, and `now`, and
 * restores members that it lacks. All else stays as it was set inside.
 */
void json_merge_changes(json_t *inside, json_t *before, json_t *now);
