#pragma once
/* Directory change notification, by inotify. Callers poll when they cannot get a watch. */

#include "base/mem.h"

/* The watch number of the event that reports a queue overflow, in which events were lost. */
#define DIRWATCH_OVERFLOW (-1)

enum dirwatch_kind {
	DIRWATCH_NEW_NAMES,   /* each name that is created in the directory, or moved into it */
	DIRWATCH_NEW_CONTENT, /* the same, each removal, and each write to a file in it */
	DIRWATCH_ANY_CHANGE,  /* one event, for the next change to an entry; then the watch ends */
	DIRWATCH_ANY_WRITE,   /* the same, also for a change of mode and the end of a mapping */
};

/* A descriptor to poll, or -1: on macOS, and when the user has run out of instances. */
int dirwatch_open(void);

/* Returns the watch number, which is stable while the watch lasts, or -1 with errno set. */
int dirwatch_add(int fd, const char *dir, enum dirwatch_kind kind);

/* Calls take() for each pending event, for at most one full queue. `name` may be "". */
void dirwatch_read(int fd, void (*take)(void *context, int watch, const char *name), void *context);

/* How many watches all of the user's programs may have together. */
size_t dirwatch_limit(void);
