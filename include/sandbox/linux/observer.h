#pragma once

/*
 * For --explain. A seccomp filter holds each call that names a file until a child of init has seen
 * it. The call then goes on unchanged, so the mounts alone decide it.
 */

#include "sandbox/linux/init.h"

/* In the command's process: loads the filter, and sends init its descriptor. */
int observer_install(struct link *init, struct error *err);

/* In init: takes that descriptor, and starts the child, which sends INIT_SOUGHT events. */
int observer_start(struct link *command, struct init_config *config, struct error *err);
