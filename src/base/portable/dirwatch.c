/* POSIX has no watches, and macOS's FSEvents fails after a fork without an exec. Callers poll. */

#include "base/dirwatch.h"

#include <errno.h>

int dirwatch_open(void)
{
	return -1;
}

int dirwatch_add(int fd, const char *dir, enum dirwatch_kind kind)
{
	(void)fd;
	(void)dir;
	(void)kind;
	errno = ENOTSUP;
	return -1;
}

void dirwatch_read(int fd, void (*take)(void *context, int watch, const char *name), void *context)
{
	(void)fd;
	(void)take;
	(void)context;
}

size_t dirwatch_limit(void)
{
	return 0;
}
