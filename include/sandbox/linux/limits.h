#pragma once

/* [limits], as the sandbox's first process applies and watches them. */

#include "plan/plan.h"

/* Why the limit on processes cannot hold for this user on this kernel, or NULL. */
const char *limits_obstacle(void);

/* For the command, before it is confined. `sysctls` is the host's /proc/sys. */
void limits_apply(const struct plan *plan, int sysctls);

/* The detached tmpfs that all of the sandbox's temporary directories share, or -1. */
int limits_create_tmpfs(const struct plan *plan);

/* The kernel does not say when it refuses, so these look at how much is in use. */
bool limits_processes_reached(const struct plan *plan);
bool limits_tmp_reached(int tmpfs);
