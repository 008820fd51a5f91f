#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <uv.h>

/* A clock that only goes forward, for intervals. */
static inline int64_t clock_now_ms(void)
{
	return (int64_t)(uv_hrtime() / 1000000);
}

/* Tells the user about work that takes long, at most every two seconds. A zeroed one never does. */
struct progress {
	int64_t due_ms;
};

static inline struct progress progress_start(void)
{
	return (struct progress){ clock_now_ms() + 2000 };
}

static inline bool progress_is_due(struct progress *progress)
{
	if (!progress->due_ms || clock_now_ms() < progress->due_ms)
		return false;
	*progress = progress_start();
	return true;
}
