#pragma once

/* macOS has no PID namespace, so a run's processes are found by the profile that they share. */

#include <sys/types.h>

#include "base/error.h"

/* SIGSTOP and SIGKILL are sent again and again, until no process is left that has not obeyed. */
void members_signal(const char *run_id, int number);

/* A process that kills the run when projbox ends, however that happens. */
struct watcher {
	pid_t pid;    /* 0 when there is none */
	int lifeline; /* it acts when this is closed */
};

int watcher_start(struct watcher *watcher, const char *run_id, struct error *err);

/* Returns once the watcher has killed the run and ended. */
void watcher_finish(struct watcher *watcher);
