#include "checkout/guard/planting.h"

#include "checkout/guard/findings.h"

void planting_count(struct guard *guard, const char *path, enum planting kind)
{
	unsigned before = atomic_fetch_add(&guard->tally->planted, kind);

	if (before >= PLANTING_ALLOWANCE || before + kind < PLANTING_ALLOWANCE)
		return;
	guard_end_run(guard);
	findings_add(guard, path,
		     "the run was ended: hooks or git config that would run commands outside kept "
		     "appearing, last in %s; if they are wanted, set them up with no sandbox "
		     "running, and start projbox again",
		     guard_name(guard, path));
}
