#pragma once

/* The process in which the proxy's confined half runs. */

#include "ipc/child.h"

/* It confines itself in the background, and tells the monitor if it cannot. */
int worker_start(struct child *worker, struct error *err);

/* The worker's own start, which ends with its confinement. */
int worker_prepare(uv_loop_t *loop, struct error *err);
