#pragma once

/*
 * A read-only mount does not stop connect() to a unix socket, and Landlock does only from its
 * version 9. So each socket that the host's network lists is covered with a dead one.
 */

#include "sandbox/linux/remount.h"

/* Opens the list of the caller's network. It goes on listing that network from any other. */
int sockets_open_list(struct error *err);

/* Covers the listed sockets that show in the sandbox, but for those that the plan grants. */
int sockets_mask(const struct guards *guards, int list, struct error *err);
