/* Looking into directories that the agent has closed. */

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/os.h"
#include "base/path.h"
#include "base/walk.h"
#include "checkout/guard/dirtree.h"

struct opened {
	char *path; /* NULL once it is to stay open */
	ino_t inode;
	mode_t mode;
	uint64_t stamp; /* from before we opened it */
};

/* How our own chmods changed stamps, by inode. Losing a slot only costs one more listing. */
static struct {
	uint64_t before, after;
} closed[1024];
static pthread_mutex_t closed_lock = PTHREAD_MUTEX_INITIALIZER;

uint64_t scan_access_stamp_of(const struct stat *st)
{
	size_t slot = st->st_ino % ARRAY_LEN(closed);
	uint64_t stamp = file_stamp_of(st);

	pthread_mutex_lock(&closed_lock);
	if (closed[slot].after == stamp)
		stamp = closed[slot].before;
	pthread_mutex_unlock(&closed_lock);
	return stamp;
}

static void close_again(int fd, const struct opened *opened)
{
	size_t slot = opened->inode % ARRAY_LEN(closed);
	struct stat st;

	if ((fchmod(fd, opened->mode) < 0 &&
	     !file_set_mode_at(AT_FDCWD, opened->path, opened->mode)) ||
	    fstat(fd, &st) < 0)
		return;
	pthread_mutex_lock(&closed_lock);
	closed[slot].before = opened->stamp;
	closed[slot].after = file_stamp_of(&st);
	pthread_mutex_unlock(&closed_lock);
}

static int open_searchable(const char *path)
{
	AUTO_FREE char *inside = xasprintf("%s/.", path);

	return os_open_exact(inside, OS_READ_DIR);
}

int scan_access_open_dir(struct scan_access *scan, const char *path)
{
	int fd = open_searchable(path);
	struct stat st;

	if (fd >= 0 || errno != EACCES || !strcmp(path, "/"))
		return fd;
	AUTO_FREE char *above = path_parent(path);
	AUTO_CLOSE int parent = guard_agent_writes(scan->guard, above)
					? scan_access_open_dir(scan, above)
					: os_open_exact(above, OS_LOOKUP | O_DIRECTORY);
	if (parent >= 0 && guard_agent_writes(scan->guard, path))
		os_unlock(parent, path_base(path));
	if (parent < 0 || fstatat(parent, path_base(path), &st, AT_SYMLINK_NOFOLLOW) < 0)
		return -1;
	if (S_ISDIR(st.st_mode) && (st.st_mode & 0500) != 0500 &&
	    guard_agent_writes(scan->guard, path) &&
	    file_set_mode_at(parent, path_base(path), (st.st_mode & 07777) | 0500))
		*ARRAY_PUSH(scan->opened, scan->opened_count) =
			(struct opened){ xstrdup(path), st.st_ino, st.st_mode & 07777,
					 scan_access_stamp_of(&st) };
	return open_searchable(path);
}

int scan_access_open_dir_to_change(struct scan_access *scan, const char *path)
{
	int fd = scan_access_open_dir(scan, path);
	struct stat st;

	if (fd < 0)
		return -1;
	for (size_t i = 0; i < scan->opened_count; i++)
		if (scan->opened[i].path && path_below(path, scan->opened[i].path))
			mem_replace(&scan->opened[i].path, NULL);
	if (!fstat(fd, &st) && !(st.st_mode & S_IWUSR))
		fchmod(fd, (st.st_mode & 07777) | S_IWUSR);
	return fd;
}

char *scan_access_resolve(struct scan_access *scan, const char *path, struct strv *links)
{
	for (;;) {
		AUTO_STRV struct strv followed = { 0 };
		AUTO_FREE char *blocked = NULL;
		AUTO_FREE char *real = path_examine(path, &followed, &blocked, IGNORE_ERROR);
		size_t before = scan->opened_count;

		if (!blocked) {
			for (size_t i = 0; links && i < followed.len; i++)
				strv_add_new(links, followed.items[i]);
			return mem_take(&real);
		}
		AUTO_CLOSE int fd = scan_access_open_dir(scan, blocked);
		if (scan->opened_count == before || scan->guard->stopping)
			return NULL;
	}
}

bool scan_access_may_exist(struct scan_access *scan, const char *path)
{
	if (file_exists(path))
		return true;
	if (file_errno_is_missing())
		return false;
	AUTO_FREE char *real = scan_access_resolve(scan, path, NULL);
	return file_exists(path) || !file_errno_is_missing();
}

int scan_access_list(struct scan_access *scan, struct strv *paths, const char *dir)
{
	AUTO_WALK struct walk walk = { .order = mem_compare_names };

	if (!walk_open(&walk, scan_access_open_dir(scan, dir), dir))
		return file_errno_is_missing() ? 0 : -1;
	while (walk_next(&walk))
		strv_add(paths, walk.path.data);
	return 0;
}

/* Deeper directories were opened later, and must be closed while they can still be reached. */
void scan_access_end(struct scan_access *scan)
{
	while (scan->opened_count) {
		struct opened *opened = &scan->opened[--scan->opened_count];
		AUTO_CLOSE int fd = opened->path ? open_searchable(opened->path) : -1;
		struct stat st;

		if (fd >= 0 && !fstat(fd, &st) && st.st_ino == opened->inode &&
		    (st.st_mode & 07777) == (opened->mode | 0500))
			close_again(fd, opened);
		free(opened->path);
	}
	free(scan->opened);
	scan->opened = NULL;
	mem_replace(&scan->planted_in, NULL);
}
