#pragma once
/*
 * `git status`, `diff`, `add` and `stash` enter each repository that the index links, and obey its
 * config. This thread of the guard's process watches the indexes, and each of those repositories
 * that is not locked, so that they do not wait for the sweep.
 */

#include "checkout/guard/baseline.h"

void gitlinks_run(void *guard); /* returns when the watch is over */
