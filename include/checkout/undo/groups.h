#pragma once

/* Files that make sense only together, and so go back together or stay together. */

#include "checkout/undo/changes.h"

/* The group of HEAD, the index, and the state of a merge, a rebase or the like. No path is this. */
#define GROUP_HEAD "//HEAD"

/*
 * The name of an entry's group, which the caller frees: a database with its journals, a git
 * directory whose refs are handled as files, or GROUP_HEAD. Any other is alone, under its path.
 */
char *group_of(const struct changes *changes, const struct entry *entry);

/* How much of a path names the database whose journal it is; all of it, if it is none. */
size_t group_database_len(const char *path);
