#include "base/progress.h"

#include <uv.h>

#define INTERVAL_NS ((uint64_t)2000000000)

struct progress progress_start(void)
{
	return (struct progress){ uv_hrtime() + INTERVAL_NS };
}

bool progress_is_due(struct progress *progress)
{
	if (!progress->due_ns || uv_hrtime() < progress->due_ns)
		return false;
	*progress = progress_start();
	return true;
}
