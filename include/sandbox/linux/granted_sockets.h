#pragma once

/*
 * A mount and a Landlock rule both hold a socket by its inode, and a server that restarts makes a
 * new one. So a granted socket's name is a link into a directory that Landlock opens whole, and
 * there the host's current socket is mounted. That takes a view of the host's tree, which only the
 * init process can reach.
 */

#include "sandbox/linux/mounts.h"
#include "sandbox/sandbox.h"

/*
 * Whether a path gets this treatment; ask before the new tree is entered. One that the agent can
 * write does not, since it could put another socket in that place.
 */
bool granted_sockets_follows(const struct plan *plan, const char *path);

/* Makes the mount points, while the marker's tmpfs is still writable. */
int granted_sockets_prepare(const struct remounts *remounts);

/* Mounts each socket that is new. Call it in the new tree. */
int granted_sockets_update(const struct remounts *remounts, struct error *err);
