#pragma once

/*
 * Locked names that did not exist at launch, such as `commondir`. Linux cannot mount on a name
 * that is not there, so one that appears is removed, and the run ends.
 */

#include <uv.h>

#include "run/disarm.h"

struct tripwire {
	struct disarmer *disarmer;
	struct strv absent;	/* must not appear */
	struct strv configs;	/* may appear, but must not run commands */
	struct strv restricted; /* by `hide` or `readonly`; reported if they appear */
	uv_fs_event_t *watches;
	void (*tripped)(void *context); /* called before the file is removed */
	void *context;
	bool was_tripped;
};

/* Notes which names are missing. Call it before the command starts. */
void tripwire_init(struct tripwire *wire, struct disarmer *disarmer, void (*tripped)(void *),
		   void *context);

/* From here on, a change in a git directory causes a check at once. Later calls do nothing. */
void tripwire_watch(struct tripwire *wire, uv_loop_t *loop);
void tripwire_check(struct tripwire *wire);
void tripwire_report(const struct tripwire *wire);
