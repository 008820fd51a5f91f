#include "base/os.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/fs.h>
#include <linux/magic.h>
#include <linux/openat2.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <sys/xattr.h>
#include <time.h>
#include <unistd.h>

#include "base/path.h"
#include "base/walk.h"

const bool os_is_macos = false;

int os_open_exact_at(int dir, const char *path, int flags)
{
	struct open_how how = { .flags = (unsigned)flags | O_CLOEXEC,
				.resolve = RESOLVE_NO_SYMLINKS };

	return (int)syscall(SYS_openat2, dir, path, &how, sizeof(how));
}

/* Inode numbers are used again, and device numbers change between boots. */
char *os_identity(const char *dir)
{
	struct statx st;

	if (statx(AT_FDCWD, dir, AT_SYMLINK_NOFOLLOW, STATX_INO | STATX_BTIME, &st) < 0 ||
	    !(st.stx_mask & STATX_BTIME) || !st.stx_btime.tv_sec)
		return NULL;
	return xasprintf("%llu %lld.%u", (unsigned long long)st.stx_ino,
			 (long long)st.stx_btime.tv_sec, st.stx_btime.tv_nsec);
}

bool os_is_leaf(const char *dir)
{
	static _Thread_local dev_t device;
	static _Thread_local bool counts;
	struct statfs disk;
	struct stat st;

	if (stat(dir, &st) < 0 || !S_ISDIR(st.st_mode) || st.st_nlink != 2)
		return false;
	if (st.st_dev != device) {
		device = st.st_dev;
		counts = statfs(dir, &disk) == 0 &&
			 (disk.f_type == EXT4_SUPER_MAGIC || disk.f_type == XFS_SUPER_MAGIC ||
			  disk.f_type == TMPFS_MAGIC);
	}
	return counts;
}

char *os_own_executable(void)
{
	return realpath("/proc/self/exe", NULL);
}

char *os_path_of(int dir)
{
	AUTO_FREE char *link = xasprintf("/proc/self/fd/%d", dir);
	char path[PATH_MAX];
	ssize_t len = readlink(link, path, sizeof(path));
	struct stat st;

	return len < 0 || fstat(dir, &st) < 0 || !st.st_nlink ? NULL : xstrndup(path, (size_t)len);
}

int os_clone_file(int from, int dir, const char *name)
{
	int to = openat(dir, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

	if (to >= 0 && ioctl(to, FICLONE, from) < 0) {
		fd_close(&to);
		unlinkat(dir, name, 0);
	}
	return to;
}

/* The walk's path names the clone, from `dir`. A directory gets its mode and times last. */
static bool clone_entry(struct walk *walk, int top, int dir)
{
	const char *name = walk->name;
	AUTO_FREE char *parent = path_parent(walk->path.data);
	AUTO_CLOSE int into = os_open_exact_at(dir, parent, O_PATH | O_DIRECTORY);
	AUTO_CLOSE int from = walk->depth ? os_open_exact_at(walk->dir, name, OS_READ_FILE)
					  : fcntl(top, F_DUPFD_CLOEXEC, 0);
	char target[PATH_MAX] = "";
	struct stat st;

	if (from < 0 || fstat(from, &st) < 0)
		return readlinkat(walk->dir, name, target, sizeof(target) - 1) >= 0 &&
		       !symlinkat(target, into, name);
	if (S_ISDIR(st.st_mode) && !walk->is_leaving)
		return !mkdirat(into, name, 0700) &&
		       walk_enter_fd(walk, fcntl(from, F_DUPFD_CLOEXEC, 0));
	AUTO_CLOSE int to = walk->is_leaving ? os_open_exact_at(into, name, O_RDONLY)
					     : os_clone_file(from, into, name);
	return to >= 0 && !fchmod(to, st.st_mode & 0777) &&
	       !futimens(to, (struct timespec[]){ st.st_atim, st.st_mtim });
}

int os_clone_tree(int from, int dir, const char *name)
{
	AUTO_WALK struct walk walk = { .revisits = true };

	walk_start(&walk, -1, name, name);
	do {
		if (!clone_entry(&walk, from, dir))
			return -1;
	} while (walk_next(&walk));
	return 0;
}

int os_exchange(int dir, const char *name, int other_dir, const char *other)
{
	return (int)syscall(SYS_renameat2, dir, name, other_dir, other, RENAME_EXCHANGE);
}

/* Since Linux 6.12 the shortest time slice goes first. Before 6.6 any thread that had slept did. */
void os_prefer_promptness(void)
{
	struct {
		uint32_t size, policy;
		uint64_t flags;
		int32_t nice;
		uint32_t priority;
		uint64_t slice_ns, deadline_ns, period_ns;
	} attributes = { 0 };

	if (syscall(SYS_sched_getattr, 0, &attributes, sizeof(attributes), 0) < 0)
		return;
	attributes.slice_ns = 100000;
	syscall(SYS_sched_setattr, 0, &attributes, 0);
}

bool os_unlock(int dir, const char *name)
{
	(void)dir;
	(void)name;
	return false;
}

void os_copy_attributes(int from, int to)
{
	AUTO_FREE char *names = xrealloc(NULL, XATTR_LIST_MAX);
	AUTO_FREE char *value = xrealloc(NULL, XATTR_SIZE_MAX);
	ssize_t names_len = flistxattr(from, names, XATTR_LIST_MAX);

	for (ssize_t at = 0; at < names_len; at += (ssize_t)strlen(names + at) + 1) {
		ssize_t len = fgetxattr(from, names + at, value, XATTR_SIZE_MAX);

		if (len >= 0)
			fsetxattr(to, names + at, value, (size_t)len, 0);
	}
}

int os_sync_file_system(int fd)
{
	return syncfs(fd);
}

void os_close_from(int first)
{
	closefrom(first);
}

bool os_has_unsent(int socket)
{
	int bytes = 0;

	return !ioctl(socket, TIOCOUTQ, &bytes) && bytes > 0;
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
	return os_nanoseconds(now);
}
