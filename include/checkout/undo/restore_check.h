#pragma once

/*
 * Checks a restore as the git guard checks a run. A save may hold what an agent planted where git
 * did not yet obey it, and a restore can put that together with what is there now.
 */

#include "checkout/undo/changes.h"

/* Notes what is in force before the restore. `run` is the id of this undo. */
int restore_check_begin(const struct changes *changes, const char *run, struct order *order,
			struct error *err);

/* Quarantines what is in force now, and was neither then nor when the save was made. */
void restore_check_end(void);
