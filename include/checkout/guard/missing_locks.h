#pragma once
/*
 * What cannot wait for the sweep. Linux cannot mount on a name that is not there, so a locked name
 * that appears, such as `commondir`, is quarantined, and the run ends. It also ends when a checkout
 * is moved. All that this does for an event is bounded, whatever the agent writes, unless a link to
 * git's config has been replaced.
 */

#include "checkout/guard/config_links.h"

struct missing_locks {
	struct lock_dir *dirs;
	size_t count;
	struct strv restricted; /* missing names that are only reported if they appear */
};

/* Notes which names are missing. Call it before the command starts. */
void missing_locks_init(struct missing_locks *locks, struct config_links *links,
			struct scan_access *scan);

/* The main thread of the guard's process. Returns when the watch is over, or a checkout moves. */
void missing_locks_run(struct missing_locks *locks, struct guard *guard);

/* Ends the run, and says why, if a checkout is no longer at its path. */
bool missing_locks_check_moved(const struct guard *guard);

void missing_locks_check(const struct missing_locks *locks, struct scan_access *scan);
void missing_locks_report(const struct missing_locks *locks, struct scan_access *scan);
