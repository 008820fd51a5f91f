#pragma once

/*
 * Landlock rules: defence in depth behind the mounts, and the only defence against some attacks.
 * See "Older Linux kernels" in docs/threat-model.md.
 */

#include "ipc/orders.h"
#include "plan/plan.h"

#define LANDLOCK_WITH_FILES 2 /* version 1 would break renames between directories */
#define LANDLOCK_WITH_SCOPES 6
#define LANDLOCK_WITH_SOCKETS 9

/* The kernel's Landlock version, or 0 if it has none. */
int landlock_version(void);

/* Confines this process, as far as that version can. It needs no_new_privs. */
int landlock_apply(const struct plan *plan, int version, struct error *err);

/* The same for the checkout's reader or writer, whose reading is confined too. */
int landlock_confine(const struct confinement *confinement, int version, struct error *err);

/* Whether landlock_apply() leaves writing open at and below a rule's path. */
bool landlock_opens(const struct path_rule *rule);
