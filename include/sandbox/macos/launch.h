#pragma once

/*
 * Launches the command under Seatbelt, in two stages. sandbox-exec's own failure statuses look like
 * a command's, so it runs projbox again rather than the command. That second stage confirms over a
 * socket that it is confined, and only then receives the command.
 */

#include "ipc/child.h"
#include "sandbox/seatbelt.h"

/* Forks the process that becomes the command. */
int launch_fork(struct child *command, const struct seatbelt *profile, const struct plan *plan,
		struct error *err);

/*
 * Waits until that process is confined, and lets it run the command; or fails with what it said
 * instead. Closing the link without this ends it.
 */
int launch_release(struct link *command, const struct strv *argv, const struct strv *env,
		   struct error *err);
