#pragma once

/* macOS has no PID namespace, so a run's processes are found by the profile that they share. */

#include <sys/types.h>

#include "base/error.h"

/* Signals every process of the run. SIGSTOP and SIGKILL repeat until all have stopped or died. */
void members_signal(const char *run_id, int number);

/* A process that kills the run when projbox ends, however that happens. */
struct watcher {
	pid_t pid;    /* 0 when there is none */
	int lifeline; /* a pipe; closing it triggers the kill */
};

int watcher_start(struct watcher *watcher, const char *run_id, struct error *err);

/* Returns once the watcher has killed the run and ended. */
void watcher_finish(struct watcher *watcher);
