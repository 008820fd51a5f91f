#pragma once

/*
 * Launches the command under Seatbelt, in two stages. sandbox-exec's own failure statuses look like
 * a command's, so it runs projbox again rather than the command. That second stage confirms over a
 * socket that it is confined, and only then receives the command.
 */

#include <sys/types.h>

#include "sandbox/seatbelt.h"

/* Forks the process that becomes the command. Returns its pid, and the socket to it, or -1. */
pid_t launch_fork(const struct seatbelt *profile, const struct plan *plan, int *channel,
		  struct error *err);

/* Waits until that process is confined, or fails with what it said instead. */
int launch_await(int channel, struct error *err);

/* Lets it run the command. Closing the channel without this ends it. */
int launch_release(int channel, const struct strv *argv, const struct strv *env, struct error *err);
