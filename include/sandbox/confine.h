#pragma once

/* The confinement of the checkout's reader and writer: a few directories, and no network. */

#include "base/error.h"
#include "ipc/orders.h"

/* The part that is the same for all, which a process does once for those that it will fork. */
void sandbox_prepare_to_confine(void);

/* Confines such a fork, which must have one thread, for good. */
int sandbox_confine(const struct confinement *confinement, struct error *err);

/* Whether this kernel can keep it from other files. If not, sandbox_describe_gaps() says so. */
bool sandbox_confines_files(void);
