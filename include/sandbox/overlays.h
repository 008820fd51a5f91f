#pragma once

#include "plan/plan.h"

/*
 * Takes out of a new plan the overlays that this machine cannot mount. It finds them by trying, in
 * a child process, so the caller must have no threads. Unless `afresh`, it trusts what was found
 * before, until the machine's mounts change. A new finding is added to the plan's warnings.
 */
void sandbox_try_overlays(struct plan *plan, bool afresh);
