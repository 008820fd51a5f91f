/* The part of base/os.h that needs only POSIX. */

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/os.h"
#include "base/path.h"
#include "base/text.h"

/*
 * realpath() gives the case and Unicode form on disk, but may keep the long form of a firmlink.
 * Only what a firmlink leads to has the short form, so the two must be the same file.
 */
char *os_kernel_spelling(const char *path)
{
	AUTO_FREE char *real = realpath(path, NULL);

	if (real) {
		const char *rest = text_after(real, "/System/Volumes/Data/");
		AUTO_FREE char *joined = rest ? path_join("/", rest) : NULL;
		AUTO_FREE char *shortened = rest ? realpath(joined, NULL) : NULL;
		struct stat a, b;

		if (shortened && !strcmp(shortened, joined) && !stat(real, &a) &&
		    !stat(joined, &b) && a.st_ino == b.st_ino && a.st_dev == b.st_dev)
			return mem_take(&joined);
		return mem_take(&real);
	}
	if (!strcmp(path, "/"))
		return xstrdup(path);
	AUTO_FREE char *parent = path_parent(path);
	AUTO_FREE char *spelt = os_kernel_spelling(parent);
	return path_join(spelt, path_base(path));
}

bool os_is_direct(const char *path)
{
	(void)path;
	return false;
}

static char *anonymous_dir;

void os_keep_anonymous_files_in(const char *dir)
{
	mem_replace(&anonymous_dir, xstrdup(dir));
}

/* Whoever can open the file in the moment that it has a name can change it for good. */
int os_anonymous_file(void)
{
	const char *dir = anonymous_dir ? anonymous_dir : env_value("TMPDIR");
	AUTO_FREE char *path = path_join(dir && *dir ? dir : "/tmp", "projbox-anonymous.XXXXXX");
	int fd = mkostemp(path, O_CLOEXEC);

	if (fd >= 0 && unlink(path) < 0)
		fd_close(&fd);
	return fd;
}

/* There are no leases, and proc_listpidspath() reads every process's descriptors for each file. */
bool os_has_writer(int fd)
{
	struct flock lock = { .l_type = F_WRLCK, .l_whence = SEEK_SET };

	/* A lock at least gives away a database that is in use. */
	return fcntl(fd, F_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}

void os_name_process(const char *name)
{
	(void)name;
}

static int prepare(int fd)
{
	if (fd >= 0 && (fcntl(fd, F_SETFD, FD_CLOEXEC) < 0 || fcntl(fd, F_SETFL, O_NONBLOCK) < 0))
		fd_close(&fd);
	return fd;
}

int os_socket(int family)
{
	return prepare(socket(family, SOCK_STREAM, 0));
}

int os_accept(int listener)
{
	return prepare(accept(listener, NULL, NULL));
}
