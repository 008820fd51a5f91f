#pragma once

#include "sandbox/linux/remount.h"

/* Programs inside, such as the git hook, detect the sandbox by the tmpfs mounted here. */
#define MOUNTS_MARKER "/run/projbox"

/* Builds the tree that its plan describes, and makes it this namespace's root. Clears the umask. */
int mounts_build(struct remounts *remounts, struct error *err);

/* Attaches a detached mount to the finished tree, and makes the way to it. Sets errno. */
int mounts_add(const struct tree *tree, const char *path, int mount);
