#pragma once
/*
 * What cannot wait for the sweep. Linux cannot mount on a name that is not there, so a locked name
 * that appears, such as `commondir`, is quarantined, and the run ends. It also ends when a checkout
 * is moved. All that this does for an event is bounded, whatever the agent writes.
 */

#include "base/json.h"
#include "gitguard/context.h"

struct tripwire {
	struct wired_dir *dirs;
	size_t count;
	struct strv
		restricted; /* missing names under `hide` or `readonly`; reported if they appear */
};

/* Notes which names are missing. Call it before the command starts. */
void tripwire_init(struct tripwire *wire, struct pass *pass);

/* The main thread of the guard's process. Returns when `stop` is readable, or the run is ended. */
void tripwire_run(struct tripwire *wire, struct guard *guard, int stop);

/* Ends the run, and says why, if a checkout is no longer at its path. */
bool tripwire_check_moved(const struct guard *guard);

void tripwire_check(const struct tripwire *wire, struct pass *pass);
void tripwire_report(const struct tripwire *wire, struct pass *pass);
