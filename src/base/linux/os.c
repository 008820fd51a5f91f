#include "base/os.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

const bool os_is_macos = false;

int os_compare_names(const char *a, const char *b, size_t len)
{
	return strncmp(a, b, len);
}

char *os_kernel_spelling(const char *path)
{
	return xstrdup(path);
}

int os_open_exact(const char *path, int flags)
{
	struct open_how how = { .flags = (unsigned)flags | O_CLOEXEC,
				.resolve = RESOLVE_NO_SYMLINKS };

	return (int)syscall(SYS_openat2, AT_FDCWD, path, &how, sizeof(how));
}

int os_anonymous_file(void)
{
	return memfd_create("projbox", MFD_CLOEXEC);
}

char *os_own_executable(void)
{
	return realpath("/proc/self/exe", NULL);
}

void os_close_from(int first)
{
	closefrom(first);
}

int os_socket(int family)
{
	return socket(family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
}

int os_accept(int listener)
{
	return accept4(listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
}

bool os_has_unsent(int socket)
{
	int bytes = 0;

	return !ioctl(socket, TIOCOUTQ, &bytes) && bytes > 0;
}

static int64_t nanoseconds(struct timespec time)
{
	return (int64_t)time.tv_sec * 1000000000 + time.tv_nsec;
}

int64_t os_mtime_ns(const struct stat *st)
{
	return nanoseconds(st->st_mtim);
}

int64_t os_ctime_ns(const struct stat *st)
{
	return nanoseconds(st->st_ctim);
}

/*
 * File times come from a clock that lags by up to a tick. Since Linux 6.13, changing a file whose
 * times were just read takes the exact time and raises the floor for every later change.
 */
int64_t os_file_clock_ns(void)
{
	AUTO_CLOSE int fd = os_anonymous_file();
	struct timespec now;
	struct stat st;

	if (fd >= 0 && !fstat(fd, &st) && !futimens(fd, NULL) && !fstat(fd, &st))
		return os_ctime_ns(&st);
	clock_gettime(CLOCK_REALTIME_COARSE, &now);
	return nanoseconds(now);
}
