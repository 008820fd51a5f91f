/*
 * Preloaded into the stand-in and what it runs, for two things that a Mac has: a config file that
 * only projbox itself can replace, and a file system with clones.
 */

#include <errno.h>
#include <fcntl.h>
#include <linux/fs.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

/* projbox calls renameat(). The files in $STANDIN_LOCKED have a colon on each side. */
int rename(const char *old, const char *new)
{
	const char *locked = getenv("STANDIN_LOCKED");
	char real[PATH_MAX], item[PATH_MAX + 2];

	if (locked && realpath(new, real) && snprintf(item, sizeof(item), ":%s:", real) > 0 &&
	    strstr(locked, item)) {
		errno = EPERM;
		return -1;
	}
	return renameat(AT_FDCWD, old, AT_FDCWD, new);
}

int ioctl(int fd, unsigned long request, ...)
{
	va_list rest;

	va_start(rest, request);
	long argument = va_arg(rest, long);
	va_end(rest);
	if (request != FICLONE)
		return (int)syscall(SYS_ioctl, fd, request, argument);
	return copy_file_range((int)argument, NULL, fd, NULL, 1 << 30, 0) < 0 ? -1 : 0;
}
