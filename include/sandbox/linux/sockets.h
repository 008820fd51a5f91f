#pragma once

/*
 * A read-only mount does not stop connect() to a unix socket, and Landlock does only from version
 * 9. So each socket in the host's /proc/net/unix is masked with one that has no listener.
 */

#include "sandbox/linux/remount.h"

/* Opens /proc/net/unix. The descriptor still lists this network namespace from inside another. */
int sockets_open_list(struct error *err);

/* Masks the listed sockets that are visible inside, and shows those that the plan grants. */
int sockets_mask(const struct remounts *remounts, int list, struct error *err);
