#pragma once

/* The process in which the proxy's confined half runs. */

#include "ipc/child.h"

/* It is forked before anything is read, and then waits, so as not to slow libgit2's start. */
int worker_start(struct child *worker, struct error *err);

/* Has it confine itself in the background. It tells the monitor if it cannot. */
void worker_wake(struct child *worker);

/* The worker's own start, which ends with its confinement. */
int worker_prepare(uv_loop_t *loop, struct error *err);
