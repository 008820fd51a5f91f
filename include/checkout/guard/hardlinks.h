#pragma once
/*
 * Both kernels guard names, and a write reaches a file under all of its names. So where a file
 * has a name that the agent cannot write, as in pnpm's store or the source of a local clone, each
 * name that it can write gets a copy of its own.
 */

#include "checkout/guard/dirtree.h"

/* For a launch, which says what it does. Fills the tree, from the last launch's if that had the
 * same label. */
int hardlinks_separate(struct scan_access *scan, const char *label, struct error *err);

/* A thread of the guard's process, given the struct guard, for links made during the run. */
void hardlinks_watch(void *context);
