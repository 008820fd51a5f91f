#pragma once

/* Tells the user about work that takes long, at most every two seconds. */

#include <stdint.h>

#include "base/mem.h"

/* A zeroed one is never due. */
struct progress {
	uint64_t due_ns;
};

struct progress progress_start(void);
bool progress_is_due(struct progress *progress);
