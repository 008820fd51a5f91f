#pragma once
/*
 * Moving a file to where git will not obey it. That is one rename, which needs no free space and
 * cannot lose content. The file then goes on to the state directory, if there is room.
 */

#include "checkout/guard/context.h"

#define QUARANTINE_RESTORE "to restore it once you have read it: "

/* Whether a name ends with `.aside-RUN-N`, as one that any run has quarantined in place does. */
bool quarantine_is_name(const char *name);

/*
 * Renames path into the directory `beside`, or with NULL within its own. Returns the new path,
 * which the caller frees. NULL means that it was gone, or could not be renamed; the last
 * check of a run reports that.
 */
char *quarantine_rename(struct scan_access *scan, const char *path, const char *beside);

/* Moves a renamed file on to the state. Returns the command that restores it, to be freed. */
char *quarantine_store(struct scan_access *scan, const char *renamed, const char *path);

/* Both steps, and a finding that says what the file was. */
void quarantine(struct scan_access *scan, const char *path, const char *beside, const char *what);
