#pragma once

/* The confinement of the proxy's worker process: no files, no network of its own, and no exec. */

#include "base/error.h"

/*
 * Confines this process, which must have one thread, for good. It can go on using the sockets that
 * it has or is sent.
 */
int sandbox_confine_worker(struct error *err);
