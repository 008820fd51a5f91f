/* The part of base/os.h that both systems share. */

#include "base/os.h"

#include <time.h>

#ifdef __APPLE__
#define st_mtim st_mtimespec
#define st_ctim st_ctimespec
#endif

int os_open_exact(const char *path, int flags)
{
	return os_open_exact_at(AT_FDCWD, path, flags);
}

int64_t os_nanoseconds(struct timespec time)
{
	return (int64_t)time.tv_sec * 1000000000 + time.tv_nsec;
}

int64_t os_mtime_ns(const struct stat *st)
{
	return os_nanoseconds(st->st_mtim);
}

int64_t os_ctime_ns(const struct stat *st)
{
	return os_nanoseconds(st->st_ctim);
}

uint64_t os_thread_time_ns(void)
{
	struct timespec used = { 0 };

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
	return (uint64_t)os_nanoseconds(used);
}
