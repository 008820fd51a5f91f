#pragma once

/* The sandbox's own /dev and /proc. */

#include "base/error.h"
#include "sandbox/linux/mount_api.h"

/* Fills an empty /dev with the harmless devices, private terminals, and the caller's own. */
int special_add_dev(const struct tree *tree, int host, struct error *err);
int special_add_proc(const struct tree *tree, struct error *err);
