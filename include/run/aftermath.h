#pragma once

/* What earlier runs have left for a later one to do. */

#include "policy/project.h"

/*
 * Prints the report of a run that was killed or had lost its terminal, with the work that
 * it lost.
 */
void aftermath_report(const struct project *project, const char *run);

/* Once a day, removes the saves of checkouts that have been gone for a month, and caches as old. */
void aftermath_sweep(const struct state *state);
