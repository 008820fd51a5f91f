#pragma once

/*
 * Finding git directories that were not locked at launch. It visits directories, never files, in
 * slices of the supervisor's idle time, and lists none that is unchanged and has no subdirectory.
 */

#include <uv.h>

#include "run/disarm.h"

struct sweep {
	struct disarmer *disarmer;
	uv_timer_t timer;
	struct strv stack; /* directories that this pass has yet to visit */
	json_t *found;	   /* the git directories seen so far */
	bool has_passed;   /* after one whole pass, any other git directory is new */
	uint64_t started_ns, pass_ns;
	uint64_t index_stamp;
};

void sweep_start(struct sweep *sweep, uv_loop_t *loop, struct disarmer *disarmer);

/* Checks again now, while the sandbox is stopped or gone. */
void sweep_now(struct sweep *sweep);
