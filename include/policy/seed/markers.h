#pragma once

/* Finding the toolchains that a checkout uses, by their presets' `marker` files. */

#include "policy/config/presets.h"
#include "repo/repo.h"

/*
 * Sets `detected` on the presets that have a marker in one of `dirs` or, with `in_index`, among the
 * tracked files. Other people's code, as below `node_modules` or `vendor`, does not count there.
 */
int markers_detect(struct presets *presets, const struct repo *repo, const struct strv *dirs,
		   bool in_index, struct error *err);
