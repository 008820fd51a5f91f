#pragma once

#include "sandbox/linux/remount.h"

/* Programs inside, such as the git hook, detect the sandbox by the tmpfs mounted here. */
#define MOUNTS_MARKER "/run/projbox"

/* Builds the tree that its plan describes, and makes it this namespace's root. Clears the umask. */
int mounts_build(struct remounts *remounts, struct error *err);
