#pragma once

/*
 * git writes COMMIT_EDITMSG, FETCH_HEAD, reflogs and more through symbolic links. One that the
 * agent leaves in a git directory would have git outside overwrite any of the user's files.
 */

#include "run/disarm.h"

/* Moves aside the links in a git directory that this run may have put there. */
void gitlinks_remove(struct disarmer *disarmer, const char *git_dir);

/* The same for one entry at its top. */
void gitlinks_remove_one(struct disarmer *disarmer, const char *git_dir, const char *name);
