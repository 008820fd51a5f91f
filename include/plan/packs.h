#pragma once

/*
 * Undo saves a large pack as a hard link, and a write reaches a file under all of its names. So on
 * Linux such a pack is read-only inside. On macOS the save is a clone, which needs no such guard.
 */

#include "plan/plan.h"

#define PACKS_LARGE (4 * MIB)
#define PACKS_RULE "a pack that undo shares"

/* Whether the file is worth a link and a mount, rather than a copy. */
bool packs_is_large(const char *name, const struct stat *st);

void packs_add(struct plan *plan, const struct strv *packs);
