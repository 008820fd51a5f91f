#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>
#include <uv.h>

#include "base/os.h"
#include "base/path.h"
#include "base/text.h"
#include "base/walk.h"

int file_read_opened(struct buf *text, int fd, const char *path, size_t max, struct error *err)
{
	struct stat st;

	if (fd < 0 || fstat(fd, &st) < 0)
		return error_errno(err, "cannot read %s", path);
	if (!S_ISREG(st.st_mode))
		return error_set(err, "%s is not a regular file", path);
	for (size_t total = 0; total <= max && (size_t)st.st_size <= max;) {
		size_t room = total < (size_t)st.st_size ? (size_t)st.st_size - total + 1 : 4 * KIB;
		ssize_t len = read(fd, buf_reserve(text, room), room);

		if (len == 0)
			return 0;
		if (len < 0)
			return error_errno(err, "cannot read %s", path);
		buf_resize(text, text->len + (size_t)len);
		total += (size_t)len;
	}
	if (max % MIB)
		return error_set(err, "%s is over the limit of %zu KiB", path, max / KIB);
	return error_set(err, "%s is over the limit of %zu MiB", path, max / MIB);
}

int file_read(struct buf *text, const char *path, size_t max, struct error *err)
{
	AUTO_CLOSE int fd = open(path, OS_READ_FILE);

	return file_read_opened(text, fd, path, max, err);
}

int file_read_exact(struct buf *text, const char *path, size_t max, struct error *err)
{
	AUTO_CLOSE int fd = os_open_exact(path, OS_READ_FILE);

	return file_read_opened(text, fd, path, max, err);
}

bool file_was_missing(const struct error *err)
{
	return err->code == ENOENT || err->code == ENOTDIR;
}

bool file_errno_is_missing(void)
{
	return errno == ENOENT || errno == ENOTDIR;
}

char *file_first_line(const char *path)
{
	AUTO_BUF struct buf text = { 0 };

	if (file_read(&text, path, 16 * KIB, IGNORE_ERROR) < 0)
		return NULL;
	return text_trim(xstrndup(buf_str(&text), strcspn(buf_str(&text), "\n")));
}

bool file_first_line_is(const char *path, const char *text)
{
	AUTO_FREE char *line = file_first_line(path);

	return line && !strcmp(line, text);
}

int fd_read_all(struct buf *text, int fd, size_t max)
{
	for (ssize_t len = 1; len > 0 && text->len <= max;) {
		if ((len = read(fd, buf_reserve(text, 16 * KIB), 16 * KIB)) < 0)
			return -1;
		buf_resize(text, text->len + (size_t)len);
	}
	return 0;
}

int fd_write_all(int fd, const void *bytes, size_t len)
{
	for (size_t done = 0; done < len;) {
		ssize_t written = write(fd, (const char *)bytes + done, len - done);

		if (written < 0 && errno != EINTR)
			return -1;
		if (written > 0)
			done += (size_t)written;
	}
	return 0;
}

int fd_flush(int fd)
{
	uv_fs_t request;
	int result = uv_fs_fsync(NULL, &request, fd, NULL);

	uv_fs_req_cleanup(&request);
	errno = -result;
	return result < 0 ? -1 : 0;
}

static int replace(const char *path, const struct buf *content, mode_t mode, bool durable,
		   struct error *err)
{
	AUTO_FREE char *parent = path_parent(path);
	AUTO_CLOSE int dir = dir_open_made_exact(parent, err);
	char temporary[] = ".projbox-0123456789ab";

	if (dir < 0)
		return -1;
	text_random_hex(temporary + strlen(".projbox-"), sizeof(temporary) - strlen(".projbox-"));
	AUTO_CLOSE int fd = openat(dir, temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	if (fd < 0 || fd_write_all(fd, content->data, content->len) < 0 ||
	    (fchmod(fd, mode) < 0 && mode != 0600) || (durable && fd_flush(fd) < 0) ||
	    renameat(dir, temporary, dir, path_base(path)) < 0) {
		error_errno(err, "cannot write %s", path);
		unlinkat(dir, temporary, 0);
		return -1;
	}
	return 0;
}

int file_replace(const char *path, const struct buf *content, mode_t mode, struct error *err)
{
	AUTO_FREE char *real = path_resolve(path, NULL, err);
	struct stat st;

	if (!real)
		return -1;
	return replace(real, content, stat(real, &st) ? mode : st.st_mode & 0777, true, err);
}

int file_replace_exact(const char *path, const struct buf *content, mode_t mode, struct error *err)
{
	return replace(path, content, mode, false, err);
}

int file_save_exact(const char *path, const struct buf *content, mode_t mode, struct error *err)
{
	return replace(path, content, mode, true, err);
}

/* Removes a file, or enters a directory so that it is emptied. */
static int remove_entry(struct walk *walk)
{
	if (unlinkat(walk->dir, walk->name, 0) == 0 || errno == ENOENT)
		return 0;
	if (os_unlock(walk->dir, walk->name) && unlinkat(walk->dir, walk->name, 0) == 0)
		return 0;
	/* Go's module cache, for one, takes the write permission off its directories. */
	if (!file_set_mode_at(walk->dir, walk->name, 0700) && errno == ENOENT)
		return 0;
	return walk_enter(walk) ? 0 : -1;
}

/* The top comes last, and cannot be removed if anything below it was not. */
int file_remove_at(int dir, const char *name)
{
	AUTO_WALK struct walk walk = { .revisits = true };
	int result;

	walk_start(&walk, dir, name, name);
	do {
		result = walk.is_leaving ? unlinkat(walk.dir, walk.name, AT_REMOVEDIR)
					 : remove_entry(&walk);
	} while (walk_next(&walk));
	return result;
}

int dir_open_parent(const char *path)
{
	AUTO_FREE char *parent = path_parent(path);

	return os_open_exact(parent, OS_LOOKUP | O_DIRECTORY);
}

int file_remove_exact(const char *path, struct error *err)
{
	AUTO_FREE char *parent = path_parent(path);
	AUTO_CLOSE int dir = os_open_exact(parent, OS_READ_DIR);

	if (dir < 0 && errno == ENOENT)
		return 0;
	if (dir < 0 || file_remove_at(dir, path_base(path)) < 0)
		return error_errno(err, "cannot remove %s", path);
	return 0;
}

static bool (*redirected_set_mode)(int dir, const char *name, mode_t mode);

void file_redirect_set_mode(bool (*set_mode)(int dir, const char *name, mode_t mode))
{
	redirected_set_mode = set_mode;
}

bool file_set_mode_at(int dir, const char *name, mode_t mode)
{
	if (redirected_set_mode)
		return redirected_set_mode(dir, name, mode);
	return fchmodat(dir, name, mode, AT_SYMLINK_NOFOLLOW) == 0;
}

bool file_exists(const char *path)
{
	struct stat st;

	return lstat(path, &st) == 0;
}

bool file_exists_in(const char *dir, const char *name)
{
	AUTO_FREE char *path = path_join(dir, name);

	return file_exists(path);
}

bool file_is_dir(const char *path)
{
	struct stat st;

	return stat(path, &st) == 0 && S_ISDIR(st.st_mode);
}

bool file_is_link(const char *path)
{
	struct stat st;

	return lstat(path, &st) == 0 && S_ISLNK(st.st_mode);
}

uint64_t file_stamp_of(const struct stat *st)
{
	uint64_t mixed = (uint64_t)os_ctime_ns(st) * 1000003 + st->st_ino;

	return (mixed * 1000003 + (uint64_t)st->st_size) << 1 | 1;
}

uint64_t file_stamp(const char *path)
{
	struct stat st;

	return stat(path, &st) < 0 ? 0 : file_stamp_of(&st);
}

/* A time of whole seconds may come from a file system whose clock ticks every two. */
bool file_changed_since(const struct stat *st, int64_t since_ns)
{
	int64_t changed_ns = os_ctime_ns(st);

	return changed_ns + (changed_ns % SECOND_NS ? 0 : 2 * SECOND_NS) >= since_ns;
}

void file_add_fingerprint(struct buf *print, const char *path, const struct stat *st, size_t max)
{
	AUTO_BUF struct buf content = { 0 };

	if (max && file_read_exact(&content, path, max, IGNORE_ERROR) == 0) {
		AUTO_FREE char *digest = text_digest_bytes(buf_str(&content), content.len);

		buf_adds(print, digest);
	} else {
		buf_addf(print, "stamp %" PRIx64, file_stamp_of(st));
	}
	buf_adds(print, st->st_mode & 0111 ? FINGERPRINT_EXECUTABLE : "");
}

int dir_open_made_exact(const char *path, struct error *err)
{
	int fd = os_open_exact(path, OS_READ_DIR);

	if (fd < 0 && errno == ENOENT && strcmp(path, "/") != 0) {
		AUTO_FREE char *parent = path_parent(path);
		AUTO_CLOSE int above = dir_open_made_exact(parent, err);

		if (above < 0)
			return -1;
		if (mkdirat(above, path_base(path), 0700) < 0 && errno != EEXIST)
			return error_errno(err, "cannot create %s", path);
		fd = openat(above, path_base(path), OS_READ_DIR | O_NOFOLLOW);
	}
	return fd < 0 ? error_errno(err, "cannot open the directory %s", path) : fd;
}

int dir_make_exact(const char *path, struct error *err)
{
	AUTO_CLOSE int fd = dir_open_made_exact(path, err);

	return fd < 0 ? -1 : 0;
}

struct dirent *dir_next(DIR *listing)
{
	while (listing) {
		errno = 0;
		struct dirent *entry = readdir(listing);
		if (!entry || (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0))
			return entry;
	}
	return NULL;
}

bool dir_entry_is_dir(DIR *listing, const struct dirent *entry)
{
	struct stat st;

	if (entry->d_type != DT_UNKNOWN)
		return entry->d_type == DT_DIR;
	return !fstatat(dirfd(listing), entry->d_name, &st, AT_SYMLINK_NOFOLLOW) &&
	       S_ISDIR(st.st_mode);
}

void dir_close(DIR **listing)
{
	int saved = errno;

	if (*listing)
		closedir(*listing);
	*listing = NULL;
	errno = saved;
}

int dir_list(struct strv *paths, const char *dir)
{
	/* This fails too for a directory that can be listed but not searched. */
	AUTO_FREE char *inside = path_join(dir, ".");
	AUTO_DIR DIR *listing = opendir(inside);

	for (struct dirent *entry; (entry = dir_next(listing));)
		strv_take(paths, path_join(dir, entry->d_name));
	if (errno && !file_errno_is_missing())
		return -1;
	strv_sort(paths);
	return 0;
}

int dir_refuse_unsearchable(const char *dir, struct error *err)
{
	AUTO_FREE char *word = text_shell_word(dir);

	error_set(err, "cannot search %s, so what it holds cannot be guarded", dir);
	return error_hint(err, "to let projbox look: chmod u+rx %s", word);
}
