#pragma once

#include "sandbox/linux/remount.h"

/* Programs inside, such as the git hook, detect the sandbox by the tmpfs mounted here. */
#define MOUNTS_MARKER "/run/projbox"

/* Builds the file tree that remounts->plan describes, and makes it the root of this namespace. */
int mounts_build(struct remounts *remounts, struct error *err);
