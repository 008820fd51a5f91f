#pragma once

/*
 * From the fork to the command. sandbox-exec reports its own failures with statuses that a command
 * could have too, so it starts projbox again rather than the command. That second stage says over a
 * socket that it is confined, and only then is told what to run.
 */

#include <sys/types.h>

#include "sandbox/seatbelt.h"

/* Forks the process that becomes the command. Returns its pid, and the socket to it, or -1. */
pid_t launch_fork(const struct seatbelt *profile, const char *run_id, int *channel,
		  struct error *err);

/* Waits until that process is confined, or fails with what it said instead. */
int launch_await(int channel, struct error *err);

/* Lets it run the command. Closing the channel without this ends it. */
int launch_release(int channel, const struct strv *argv, const struct strv *env, struct error *err);
