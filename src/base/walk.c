#include "base/walk.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <uv.h>

#include "base/os.h"
#include "base/path.h"

/* Below this depth, only the directory that the walk is in stays open. */
#define MAX_OPEN_LEVELS 32

#define MAX_THREADS 8
/* After this many entries of a subtree, a thread leaves its other directories for all to share. */
#define ENTRIES_PER_TURN 1000

/* A directory that the walk is in. */
struct walk_level {
	DIR *listing;	 /* NULL while the walk is far below it */
	struct buf text; /* for each entry: its d_type, its name, and a NUL */
	char **names;
	size_t count, next;
	const char *name;
	size_t path_len;
	struct stat st;	    /* identifies it while it has no descriptor */
	mode_t closed_mode; /* to be put back, or 0 */
};

void walk_start(struct walk *walk, int dir, const char *name, const char *path)
{
	walk->dir = walk->top_dir = dir;
	walk->name = name;
	buf_adds(&walk->path, path);
}

bool walk_open(struct walk *walk, int fd, const char *path)
{
	walk_start(walk, -1, "", path);
	return walk_enter_fd(walk, fd);
}

static void add_name(struct walk_level *level, const char *name, unsigned char type)
{
	buf_addc(&level->text, (char)type);
	buf_add(&level->text, name, strlen(name) + 1);
	level->count++;
}

static bool read_names(struct walk *walk, struct walk_level *level)
{
	for (struct dirent *entry; (entry = dir_next(level->listing));) {
		if (walk->limit && walk->names_read++ >= walk->limit) {
			walk->is_over_limit = true;
			break;
		}
		add_name(level, entry->d_name, entry->d_type);
	}
	return errno == 0;
}

static void release_level(struct walk_level *level)
{
	dir_close(&level->listing);
	buf_release(&level->text);
	free(level->names);
}

bool walk_enter_known(struct walk *walk, int fd, const struct strv *names)
{
	struct walk_level level = { .name = walk->name, .path_len = walk->path.len };

	/* Looking up "." needs the permission to search. */
	if (fd < 0 || fstatat(fd, ".", &level.st, 0) < 0 || !(level.listing = fdopendir(fd))) {
		fd_close(&fd);
		return false;
	}
	for (size_t i = 0; names && i < names->len; i++)
		add_name(&level, names->items[i], DT_UNKNOWN);
	if (!names && !read_names(walk, &level)) {
		release_level(&level);
		return false;
	}
	level.names = xcalloc(level.count, sizeof(char *));
	for (size_t i = 0, at = 1; i < level.count; at += strlen(level.names[i++]) + 2)
		level.names[i] = level.text.data + at;
	if (walk->order)
		qsort(level.names, level.count, sizeof(char *), walk->order);
	if (walk->depth > MAX_OPEN_LEVELS)
		dir_close(&walk->levels[walk->depth - 1].listing);
	*ARRAY_PUSH(walk->levels, walk->depth) = level;
	return true;
}

bool walk_enter_fd(struct walk *walk, int fd)
{
	return walk_enter_known(walk, fd, NULL);
}

bool walk_enter(struct walk *walk)
{
	struct stat st;

	if (walk_enter_fd(walk, openat(walk->dir, walk->name, OS_READ_DIR | O_NOFOLLOW)))
		return true;
	if (errno != EACCES || !walk->opens_closed || !walk_stat(walk, &st) ||
	    !S_ISDIR(st.st_mode) ||
	    !file_set_mode_at(walk->dir, walk->name, (st.st_mode & 07777) | S_IRUSR | S_IXUSR))
		return false;
	if (!walk_enter_fd(walk, openat(walk->dir, walk->name, OS_READ_DIR | O_NOFOLLOW))) {
		file_set_mode_at(walk->dir, walk->name, st.st_mode & 07777);
		return false;
	}
	walk->levels[walk->depth - 1].closed_mode = st.st_mode;
	return true;
}

bool walk_has(const struct walk *walk, const char *name)
{
	const struct walk_level *level = &walk->levels[walk->depth - 1];

	for (size_t i = 0; i < level->count; i++)
		if (!strcmp(level->names[i], name))
			return true;
	return false;
}

static int fd_of(const struct walk_level *level)
{
	return level->listing ? dirfd(level->listing) : -1;
}

/* If the child was moved meanwhile, ".." is elsewhere. The parent's other entries then fail. */
static void reopen(struct walk_level *parent, const struct walk_level *child)
{
	int fd = openat(fd_of(child), "..", OS_READ_DIR);
	struct stat st;

	if (fd < 0 || fstat(fd, &st) < 0 || st.st_dev != parent->st.st_dev ||
	    st.st_ino != parent->st.st_ino || !(parent->listing = fdopendir(fd)))
		fd_close(&fd);
}

/* Makes the directory that the walk is in the current entry again. */
static void leave(struct walk *walk)
{
	struct walk_level *level = &walk->levels[--walk->depth];

	if (walk->depth && !level[-1].listing)
		reopen(level - 1, level);
	walk->dir = walk->depth ? fd_of(level - 1) : walk->top_dir;
	walk->name = level->name;
	if (level->closed_mode)
		file_set_mode_at(walk->dir, walk->name, level->closed_mode & 07777);
	release_level(level);
}

bool walk_next(struct walk *walk)
{
	while (walk->depth) {
		struct walk_level *level = &walk->levels[walk->depth - 1];

		buf_resize(&walk->path, level->path_len);
		walk->is_leaving = level->next == level->count;
		if (!walk->is_leaving) {
			walk->dir = fd_of(level);
			walk->name = level->names[level->next++];
			if (walk->path.len && walk->path.data[walk->path.len - 1] != '/')
				buf_addc(&walk->path, '/');
			buf_adds(&walk->path, walk->name);
			return true;
		}
		leave(walk);
		if (walk->revisits)
			return true;
	}
	return false;
}

bool walk_stat(const struct walk *walk, struct stat *st)
{
	return fstatat(walk->dir, walk->name, st, AT_SYMLINK_NOFOLLOW) == 0;
}

bool walk_is_dir(const struct walk *walk)
{
	int type = walk->depth ? walk->name[-1] : DT_UNKNOWN;
	struct stat st;

	return type == DT_UNKNOWN ? walk_stat(walk, &st) && S_ISDIR(st.st_mode) : type == DT_DIR;
}

void walk_release(struct walk *walk)
{
	int saved = errno;

	while (walk->depth)
		leave(walk);
	free(walk->levels);
	buf_release(&walk->path);
	errno = saved;
}

uint64_t walk_count_bytes(const char *dir)
{
	AUTO_WALK struct walk walk = { 0 };
	uint64_t bytes = 0;
	struct stat st;

	walk_open(&walk, os_open_exact(dir, OS_READ_DIR), dir);
	while (walk_next(&walk)) {
		if (!walk_stat(&walk, &st))
			continue;
		bytes += (uint64_t)st.st_blocks * 512 /
			 (S_ISREG(st.st_mode) && st.st_nlink ? st.st_nlink : 1);
		if (S_ISDIR(st.st_mode))
			walk_enter(&walk);
	}
	return bytes;
}

/* Subtrees that the threads take in turn. */
struct round {
	const struct walk_visitor *visitor;
	const char *top, *real_top;
	struct strv dirs;
	atomic_size_t taken;
	struct strv left; /* for the next round */
	pthread_mutex_t left_lock;
};

static void take_turn(struct round *round, int fd, const char *path)
{
	const struct walk_visitor *visitor = round->visitor;
	AUTO_WALK struct walk walk = { 0 };

	if (!walk_open(&walk, fd, path))
		visitor->fail(visitor->context, path);
	for (size_t seen = 0; walk_next(&walk); seen++) {
		if (!visitor->visit(visitor->context, &walk))
			continue;
		if (seen >= ENTRIES_PER_TURN) {
			pthread_mutex_lock(&round->left_lock);
			strv_add(&round->left, walk.path.data);
			pthread_mutex_unlock(&round->left_lock);
		} else if (!walk_enter(&walk)) {
			visitor->fail(visitor->context, walk.path.data);
		}
	}
}

static void work(void *context)
{
	struct round *round = context;

	for (size_t i; (i = round->taken++) < round->dirs.len;) {
		const char *path = round->dirs.items[i], *below = path + strlen(round->top);
		AUTO_FREE char *real = path_join(round->real_top, below + (*below == '/'));

		take_turn(round, os_open_exact(real, OS_READ_DIR), path);
	}
}

void walk_in_threads(const char *top, const struct walk_visitor *visitor)
{
	struct round round = { visitor, top, .left_lock = PTHREAD_MUTEX_INITIALIZER };

	take_turn(&round, open(top, OS_READ_DIR), top);
	AUTO_FREE char *real_top = round.left.len ? path_real(top) : NULL;
	for (round.real_top = real_top; round.left.len; round.taken = 0) {
		size_t count = 1, processors = (size_t)sysconf(_SC_NPROCESSORS_ONLN);
		uv_thread_t threads[MAX_THREADS]; /* the first is this one */

		round.dirs = round.left;
		round.left = (struct strv){ 0 };
		while (count < MAX_THREADS && count < processors && count < round.dirs.len &&
		       uv_thread_create(&threads[count], work, &round) == 0)
			count++;
		work(&round);
		while (--count)
			uv_thread_join(&threads[count]);
		strv_release(&round.dirs);
	}
}
