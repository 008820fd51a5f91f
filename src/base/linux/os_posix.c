/* What portable/os_posix.c does, done faster or more exactly with Linux's own calls. */

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/vfs.h>

#include "base/os.h"

/* Headers before Linux 5.17 lack these. */
#ifndef CIFS_SUPER_MAGIC
#define CIFS_SUPER_MAGIC 0xFF534D42
#define SMB2_SUPER_MAGIC 0xFE534D42
#endif

char *os_kernel_spelling(const char *path)
{
	return xstrdup(path);
}

bool os_is_direct(const char *path)
{
	AUTO_CLOSE int fd = os_open_exact(path, O_PATH);

	return fd >= 0 || errno == ENOENT;
}

void os_keep_anonymous_files_in(const char *dir)
{
	(void)dir;
}

int os_anonymous_file(void)
{
	return memfd_create("projbox", MFD_CLOEXEC);
}

/* The kernel refuses a read lease on such a file. */
bool os_has_writer(int fd)
{
	struct statfs disk;

	/* An open during the lease sends us a signal. SIGIO would kill, and SIGURG is ignored. */
	fcntl(fd, F_SETSIG, SIGURG);
	if (fcntl(fd, F_SETLEASE, F_RDLCK) == 0) {
		fcntl(fd, F_SETLEASE, F_UNLCK);
		return false;
	}
	if (errno != EAGAIN)
		return false;
	/* NFS and SMB also refuse it for any file that the server has not delegated. */
	uint32_t type = fstatfs(fd, &disk) < 0 ? 0 : (uint32_t)disk.f_type;
	return type != NFS_SUPER_MAGIC && type != CIFS_SUPER_MAGIC && type != SMB2_SUPER_MAGIC;
}

void os_name_process(const char *name)
{
	prctl(PR_SET_NAME, name, 0, 0, 0);
}

int os_socket(int family)
{
	return socket(family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
}

int os_accept(int listener)
{
	return accept4(listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
}
