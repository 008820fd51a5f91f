#pragma once

/* A three-way merge of the user's JSON settings into the sandbox's copy, which also changes. */

#include "base/json.h"
#include "base/strv.h"

/* Copies the member at a path of names, if `from` has it, to the same place in `to`. */
void json_merge_pick(json_t *to, json_t *from, const struct strv *names);

/*
 * Applies to `inside` what the user changed between `before`, which may be NULL, and `now`, and
 * restores members that it lacks. All else stays as it was set inside.
 */
void json_merge_changes(json_t *inside, json_t *before, json_t *now);
