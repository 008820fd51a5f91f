#pragma once
/*
 * Moving a file to where git will not obey it. That is one rename, which needs no free space and
 * cannot lose content. The file then goes on to the state directory, if there is room.
 */

#include "checkout/guard/context.h"

#define QUARANTINE_RESTORE "to restore it once you have read it: "

/* A path with `.aside-RUN-N` added, which the caller frees. */
char *quarantine_name(const struct guard *guard, const char *path, uint64_t number);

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

/*
 * What is planted exists until it is found, and an agent can plant it again. So a run has a number
 * of tries, and then it is ended. These say how many hundredths of that allowance one try takes.
 */
enum planting {
	PLANTING_ELSEWHERE = 1, /* it runs only if the user goes, commits or pushes there */
	PLANTING_IN_SAVE = 10,	/* the real config, when the key may well be the user's own */
	PLANTING_AT_HAND = 25,	/* a `git status` in the user's checkout would run it */
};

/* `path` is the file or git directory, for the report. */
void quarantine_count_try(const struct guard *guard, const char *path, enum planting kind);
