#include "repo/gitlock.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/path.h"
#include "base/text.h"

static int create(struct gitlock *lock, const char *path, const char *lock_path, struct error *err)
{
	int dir = dir_open_parent(path);
	int fd = -1;

	if (dir >= 0)
		fd = openat(dir, path_base(lock_path), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
			    0600);
	if (fd < 0) {
		fd_close(&dir);
		return error_errno(err, "cannot create %s", lock_path);
	}
	*lock = (struct gitlock){
		.path = xstrdup(path), .lock_path = xstrdup(lock_path), .dir = dir, .fd = fd
	};
	return 0;
}

int gitlock_take(struct gitlock *lock, const char *path, struct error *err)
{
	AUTO_FREE char *lock_path = xasprintf("%s.lock", path);

	return create(lock, path, lock_path, err);
}

int gitlock_bypass(struct gitlock *lock, const char *path, struct error *err)
{
	AUTO_FREE char *parent = path_parent(path);
	char random[13];

	text_random_hex(random, sizeof(random));
	AUTO_FREE char *temporary = xasprintf("%s/.projbox-%s", parent, random);
	return create(lock, path, temporary, err);
}

/*
 * After a commit, another process may have a lock file of the same name, so compare inodes. Our
 * open descriptor keeps the inode number from being reused.
 */
static bool is_held(const struct gitlock *lock)
{
	struct stat ours, named;

	return fstat(lock->fd, &ours) == 0 &&
	       fstatat(lock->dir, path_base(lock->lock_path), &named, AT_SYMLINK_NOFOLLOW) == 0 &&
	       ours.st_dev == named.st_dev && ours.st_ino == named.st_ino;
}

static void unlock(const struct gitlock *lock)
{
	if (is_held(lock))
		unlinkat(lock->dir, path_base(lock->lock_path), 0);
}

static void clean_up(struct link *parent, void *lock)
{
	link_await_end(parent, INT32_MAX);
	unlock(lock);
}

void gitlock_clean_up_if_killed(struct gitlock *lock)
{
	child_start(&lock->cleaner,
		    &(struct child_options){ .name = "projbox-unlock",
					     .peer = PEER_JOB,
					     .main = clean_up,
					     .context = lock,
					     .kept = (int[]){ lock->dir, lock->fd },
					     .kept_count = 2,
					     .has_own_session = true },
		    IGNORE_ERROR);
}

int gitlock_write(struct gitlock *lock, const struct buf *content, bool durable, struct error *err)
{
	struct stat st = { .st_mode = 0644 };

	if ((fstatat(lock->dir, path_base(lock->path), &st, AT_SYMLINK_NOFOLLOW) < 0 &&
	     errno != ENOENT) ||
	    fd_write_all(lock->fd, content->data, content->len) < 0 ||
	    (fchmod(lock->fd, st.st_mode & 0777) < 0 &&
	     !file_set_mode_at(lock->dir, path_base(lock->lock_path), st.st_mode & 0777)) ||
	    (durable && fd_flush(lock->fd) < 0))
		return error_errno(err, "cannot write %s", lock->path);
	return 0;
}

int gitlock_install(struct gitlock *lock, struct error *err)
{
	if (!is_held(lock))
		return error_set(err, "another process removed %s", lock->lock_path);
	if (renameat(lock->dir, path_base(lock->lock_path), lock->dir, path_base(lock->path)) < 0)
		return error_errno(err, "cannot replace %s", lock->path);
	return 0;
}

int gitlock_commit(struct gitlock *lock, const struct buf *content, bool durable, struct error *err)
{
	return gitlock_write(lock, content, durable, err) < 0 ? -1 : gitlock_install(lock, err);
}

void gitlock_release(struct gitlock *lock)
{
	if (!lock->path)
		return;
	unlock(lock);
	child_end(&lock->cleaner, true);
	close(lock->fd);
	close(lock->dir);
	free(lock->path);
	free(lock->lock_path);
	*lock = (struct gitlock){ 0 };
}
