#pragma once

#include "base/error.h"

/*
 * Loads the seccomp filter into this process. `signals_scoped` says that Landlock already keeps
 * signals inside the sandbox.
 */
int syscalls_restrict(bool signals_scoped, struct error *err);
