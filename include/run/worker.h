#pragma once

/* The process in which the proxy's confined half runs. */

#include <sys/types.h>

#include "base/error.h"

struct worker {
	pid_t pid;
	int link; /* the monitor's end of their socket, until the monitor takes it */
};

/*
 * Forks it. Call this before anything is read that the worker must not have, and before any thread
 * starts. The worker confines itself in the background, and tells the monitor if it cannot.
 */
int worker_start(struct worker *worker, struct error *err);

/* Stops or continues it. */
void worker_pause(const struct worker *worker, bool paused);

/* Kills it, and waits for that. */
void worker_end(struct worker *worker);
