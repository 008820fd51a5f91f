#include "sandbox/overlays.h"

/* A plan for macOS has none. */
void sandbox_try_overlays(struct plan *plan, bool afresh)
{
	(void)plan;
	(void)afresh;
}
