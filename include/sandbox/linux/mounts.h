#pragma once

#include "sandbox/linux/remount.h"

/* Programs inside, the git hook among them, know a sandbox by the file system mounted here. */
#define MOUNTS_MARKER "/run/projbox"

/* Builds the file tree that guards->plan describes, and makes it the root of this namespace. */
int mounts_build(struct guards *guards, struct error *err);
