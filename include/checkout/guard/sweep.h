#pragma once
/* The thread of the guard's process that checks git directories wherever something changed. */

#include "checkout/guard/repos.h"

/* Returns when `stop` is readable. */
void sweep_run(struct guard *guard, struct dirnode *tree, struct baseline *baseline, int stop);
