#include "base/os.h"

#include <copyfile.h>
#include <errno.h>
#include <fcntl.h>
#include <libproc.h>
#include <limits.h>
#include <mach-o/dyld.h>
#include <pthread/qos.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>
#include <sys/acl.h>
#include <sys/attr.h>
#include <sys/clonefile.h>
#include <sys/mount.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

const bool os_is_macos = true;

/* The kernel answers EINVAL to O_NOFOLLOW beside O_NOFOLLOW_ANY. */
int os_open_exact_at(int dir, const char *path, int flags)
{
	return openat(dir, path, (flags & ~O_NOFOLLOW) | O_CLOEXEC | O_NOFOLLOW_ANY);
}

/* An owner can set the time of birth, but an APFS volume uses no inode number twice. */
char *os_identity(const char *dir)
{
	struct statfs disk;
	struct stat st;

	if (lstat(dir, &st) < 0 || statfs(dir, &disk) < 0 ||
	    strcasecmp(disk.f_fstypename, "apfs") != 0)
		return NULL;
	return xasprintf("%llu %s", (unsigned long long)st.st_ino, disk.f_mntonname);
}

bool os_is_leaf(const char *dir)
{
	(void)dir;
	return false;
}

char *os_own_executable(void)
{
	char path[PATH_MAX];
	uint32_t size = sizeof(path);

	return _NSGetExecutablePath(path, &size) ? NULL : realpath(path, NULL);
}

/* The kernel still gives the last path of a directory that has been removed. */
char *os_path_of(int dir)
{
	char path[PATH_MAX];
	struct stat held, named;

	if (fcntl(dir, F_GETPATH, path) < 0 || fstat(dir, &held) < 0)
		return NULL;
	bool found = lstat(path, &named) == 0;
	if ((!found && errno == ENOENT) || (found && named.st_ino != held.st_ino))
		return NULL;
	return os_kernel_spelling(path);
}

int os_clone_file(int from, int dir, const char *name)
{
	if (fclonefileat(from, dir, name, 0) < 0)
		return -1;
	return openat(dir, name, OS_READ_FILE | O_NOFOLLOW);
}

int os_clone_tree(int from, int dir, const char *name)
{
	return fclonefileat(from, dir, name, 0);
}

int os_exchange(int dir, const char *name, int other_dir, const char *other)
{
	int result = renameatx_np(dir, name, other_dir, other, RENAME_SWAP);

	errno = errno == ENOTSUP ? EINVAL : errno;
	return result;
}

void os_prefer_promptness(void)
{
	pthread_set_qos_class_self_np(QOS_CLASS_USER_INTERACTIVE, 0);
}

/* setattrlistat() does not open the file, which the ACL may forbid. */
bool os_unlock(int dir, const char *name)
{
	struct attrlist flags = { ATTR_BIT_MAP_COUNT, .commonattr = ATTR_CMN_FLAGS };
	struct attrlist security = { ATTR_BIT_MAP_COUNT, .commonattr = ATTR_CMN_EXTENDED_SECURITY };
	struct {
		attrreference_t place;
		struct kauth_filesec filesec;
	} no_acl = { { sizeof(attrreference_t), KAUTH_FILESEC_SIZE(0) },
		     { .fsec_magic = KAUTH_FILESEC_MAGIC } };
	int saved = errno;
	struct stat st;

	/* A flag stops changes to the ACL, and an ACL can stop the flags from being read. */
	bool done = !setattrlistat(dir, name, &security, &no_acl, sizeof(no_acl), FSOPT_NOFOLLOW);
	uint32_t kept = fstatat(dir, name, &st, AT_SYMLINK_NOFOLLOW) ? 0 : st.st_flags;
	kept &= ~(uint32_t)(UF_IMMUTABLE | UF_APPEND);
	if (!setattrlistat(dir, name, &flags, &kept, sizeof(kept), FSOPT_NOFOLLOW) && !done)
		done = !setattrlistat(dir, name, &security, &no_acl, sizeof(no_acl),
				      FSOPT_NOFOLLOW);
	errno = saved;
	return done;
}

void os_copy_attributes(int from, int to)
{
	fcopyfile(from, to, NULL, COPYFILE_ACL | COPYFILE_XATTR);
}

int os_sync_file_system(int fd)
{
	errno = fsync_volume_np(fd, SYNC_VOLUME_WAIT | SYNC_VOLUME_FULLSYNC);
	return errno ? -1 : 0;
}

void os_close_from(int first)
{
	int size = proc_pidinfo(getpid(), PROC_PIDLISTFDS, 0, NULL, 0);
	AUTO_FREE struct proc_fdinfo *open_fds = xcalloc(size > 0 ? (size_t)size : 0, 1);

	size = proc_pidinfo(getpid(), PROC_PIDLISTFDS, 0, open_fds, size);
	if (size <= 0)
		for (int fd = getdtablesize(); fd >= first; fd--)
			close(fd);
	for (int i = 0; i < size / (int)sizeof(*open_fds); i++)
		if (open_fds[i].proc_fd >= first)
			close(open_fds[i].proc_fd);
}

bool os_has_unsent(int socket)
{
	int bytes = 0;
	socklen_t len = sizeof(bytes);

	return !getsockopt(socket, SOL_SOCKET, SO_NWRITE, &bytes, &len) && bytes > 0;
}

int64_t os_file_clock_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_REALTIME, &now);
	return os_nanoseconds(now);
}
