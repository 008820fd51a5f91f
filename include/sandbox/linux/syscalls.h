#pragma once

#include "base/error.h"
#include "sandbox/linux/filter.h"

/*
 * Loads the seccomp filter into this process. `signals_scoped` says that Landlock already keeps
 * signals inside the sandbox.
 */
int syscalls_restrict(bool signals_scoped, struct error *err);

/* That leaves the calls that make a user namespace to a second filter, which this completes. */
void syscalls_add_nesting(struct filter *filter, uint32_t action);
