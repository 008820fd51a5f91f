#pragma once
/*
 * `git status`, `diff`, `add` and `stash` enter each repository that the index links, and obey its
 * config. This thread of the guard's process watches the indexes, and each of those repositories
 * that is not locked, so that they do not wait for the sweep.
 */

#include "checkout/guard/baseline.h"

/* Returns when `stop` is readable. */
void gitlinks_run(struct guard *guard, struct baseline *baseline, int stop);
