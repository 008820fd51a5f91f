#include "checkout/guard/own_copy.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/copy.h"
#include "base/os.h"
#include "base/path.h"
#include "base/text.h"

#define ROOM_TO_SPARE MIB

bool own_copy_is_temporary(const char *name)
{
	const char *number = text_after(name, COPY_PREFIX);

	return number && text_made_of(number, "0123456789");
}

static int create_copy(const struct copier *copier, int from, off_t size, int dir, const char *name)
{
	struct statvfs disk;

	if (!fstatvfs(dir, &disk) && disk.f_blocks &&
	    (uint64_t)disk.f_bavail * disk.f_frsize < copier->bytes_left + ROOM_TO_SPARE) {
		errno = ENOSPC;
		return -1;
	}
	return file_copy_at(&(struct content){ .fd = from, .size = (uint64_t)size }, dir, name,
			    &copier->scan->guard->stopping);
}

static int copy_metadata(int from, int to, const struct stat *st)
{
	int64_t ns = os_mtime_ns(st);
	const struct timespec times[2] = { { .tv_nsec = UTIME_OMIT },
					   { ns / 1000000000, ns % 1000000000 } };
	/* Only root can give a file away, and a setuid bit must not pass to another owner. */
	bool same_owner = fchown(to, st->st_uid, st->st_gid) == 0;

	os_copy_attributes(from, to);
	return fchmod(to, st->st_mode & (same_owner ? 07777 : 0777)) < 0 ? -1 : futimens(to, times);
}

static enum copy_result replace(struct copier *copier, int dir, struct linked_name *name,
				const char *temporary)
{
	const char *base = path_base(name->path);
	AUTO_CLOSE int from = openat(dir, base, OS_READ_FILE | O_NOFOLLOW);
	struct stat before, after;

	if (from < 0 || fstat(from, &before) < 0)
		return errno == ENOENT || errno == ELOOP ? COPY_NEEDLESS : COPY_FAILED;
	if (before.st_dev != name->device || before.st_ino != name->inode ||
	    !S_ISREG(before.st_mode) || before.st_nlink == 1)
		return COPY_NEEDLESS;
	if (os_has_writer(from))
		return COPY_IN_USE;

	/* A clone needs no room, so even a small file gets one if it can. */
	AUTO_CLOSE int to =
		copier->without_clones == name->device ? -1 : os_clone_file(from, dir, temporary);
	if (to < 0) {
		copier->without_clones = name->device;
		to = create_copy(copier, from, before.st_size, dir, temporary);
	}
	if (to == CONTENT_UNREADABLE && errno == ENODATA)
		return COPY_IN_USE;
	if (to < 0 || copy_metadata(from, to, &before) < 0)
		return COPY_FAILED;
	if (os_has_writer(from))
		return COPY_IN_USE;
	if (fstatat(dir, base, &after, AT_SYMLINK_NOFOLLOW) < 0 || after.st_ino != before.st_ino)
		return COPY_NEEDLESS;
	/* The ctime would not do: making or removing another link changes it too. */
	if (os_mtime_ns(&after) != os_mtime_ns(&before) || after.st_size != before.st_size ||
	    after.st_mode != before.st_mode)
		return COPY_IN_USE;
	if (renameat(dir, temporary, dir, base) < 0)
		return errno == ENOENT ? COPY_NEEDLESS : COPY_FAILED;
	name->mtime_ns = os_mtime_ns(&before);
	return COPY_MADE;
}

enum copy_result own_copy_make(struct copier *copier, struct linked_name *name, struct error *err)
{
	AUTO_FREE char *temporary =
		xasprintf(COPY_PREFIX "%llu%llu", (unsigned long long)name->inode,
			  (unsigned long long)name->ctime_ns);
	AUTO_FREE char *parent = path_parent(name->path);
	AUTO_CLOSE int dir = scan_access_open_dir(copier->scan, parent);
	struct stat st;

	if (dir < 0 && (file_errno_is_missing() || errno == ELOOP))
		return COPY_NEEDLESS;
	if (dir < 0 || fstat(dir, &st) < 0)
		return error_errno(err, "cannot open the directory %s", parent);

	bool unlocked = !(st.st_mode & S_IWUSR) && !fchmod(dir, (st.st_mode & 07777) | S_IWUSR);
	unlinkat(dir, temporary, 0);
	enum copy_result result = replace(copier, dir, name, temporary);
	if (result == COPY_FAILED)
		error_errno(
			err,
			"cannot give the hard-linked file %s a copy of its own (%llu MiB in all)",
			name->path, (unsigned long long)copier->bytes_left / MIB + 1);
	if (result != COPY_MADE)
		unlinkat(dir, temporary, 0);
	if (unlocked)
		fchmod(dir, st.st_mode & 07777);
	return result;
}

int own_copy_lock(const struct guard *guard)
{
	int lock = dir_open_made_exact(guard->trees_dir, IGNORE_ERROR);

	if (lock >= 0)
		flock(lock, LOCK_EX);
	return lock;
}
