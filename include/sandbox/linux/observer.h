#pragma once

/*
 * A seccomp filter holds some calls until a child of init has seen them. One that would make a user
 * namespace is refused, unless the plan nests. With --explain, each that names a file goes on
 * unchanged, so the mounts alone decide it.
 */

#include "sandbox/linux/init.h"

/* In the command's process: loads the filter, and sends init its descriptor, or else 0. */
int observer_install(struct link *init, const struct plan *plan, struct error *err);

/* In init: starts the child, which sends INIT_SOUGHT and INIT_NESTING events. */
int observer_start(int listener, struct init_config *config, struct error *err);
