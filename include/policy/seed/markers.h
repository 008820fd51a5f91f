#pragma once

/*
 * Finds toolchains by the marker files that git tracks, at any depth. The agent can write the
 * index, as it can write a marker, so a marker only ever selects a preset, and is looked for only
 * at launch.
 */

#include "policy/config/presets.h"
#include "repo/repo.h"

/* Sets `detected` on the presets that have a tracked marker in the worktree, and adds to `dirs`. */
void markers_detect_tracked(struct presets *presets, const struct repo *repo);
