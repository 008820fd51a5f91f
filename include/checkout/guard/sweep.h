#pragma once
/* The thread of the guard's process that checks git directories wherever something changed. */

#include "checkout/guard/repos.h"

void sweep_run(void *context); /* of the struct guard; it returns when the watch is over */
