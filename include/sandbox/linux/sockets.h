#pragma once

/*
 * The host's unix sockets. A read-only mount does not stop connect(), and Landlock does only from
 * version 9. So each socket in the host's /proc/net/unix is masked with one that has no listener.
 *
 * A mount and a Landlock rule both hold a socket by its inode, and a server that restarts makes a
 * new one. So a granted socket's name is a link into a directory that Landlock opens whole, and
 * there the host's current socket is mounted. That takes a view of the host's tree, which only the
 * init process can reach.
 */

#include "sandbox/linux/mount_api.h"

/* Opens /proc/net/unix. The descriptor still lists this network namespace from inside another. */
int sockets_open_list(struct error *err);

/*
 * Whether a path is a granted socket that gets such a link; ask before the new tree is entered. One
 * that the agent can write does not, since it could put another socket in that place.
 */
bool sockets_is_followed(const struct plan *plan, const char *path);

/* Makes the mount points for those, while their directory is still writable. */
int sockets_prepare(const struct tree *tree);

/* In the new tree: masks the listed sockets that are visible, and mounts granted ones anew. */
int sockets_update(const struct tree *tree, int list, struct error *err);
