#include "base/copy.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/os.h"

/* For less than one block, neither a clone nor a search for holes pays. */
#define BLOCK_BYTES (64 * KIB)

int content_of_file(struct content *content, int fd)
{
	struct stat st = { 0 };

	if (fd >= 0 && fstat(fd, &st) < 0)
		fd_close(&fd);
	*content = (struct content){ .fd = fd, .size = (uint64_t)st.st_size };
	return fd < 0 ? CONTENT_UNREADABLE : 0;
}

int content_read_at(const struct content *content, uint64_t at, char *out, size_t len)
{
	if (content->bytes) {
		memcpy(out, content->bytes + at, len);
		return 0;
	}
	for (size_t done = 0; done < len;) {
		ssize_t got = pread(content->fd, out + done, len - done,
				    (off_t)(content->offset + at + done));

		if (got == 0)
			errno = ENODATA;
		if (got <= 0)
			return CONTENT_UNREADABLE;
		done += (size_t)got;
	}
	return 0;
}

int content_load(const struct content *content, struct buf *out)
{
	if (content_read_at(content, 0, buf_reserve(out, content->size), content->size) < 0)
		return CONTENT_UNREADABLE;
	buf_resize(out, out->len + content->size);
	return 0;
}

static bool is_large_file(const struct content *content)
{
	return !content->bytes && !content->offset && content->size >= BLOCK_BYTES;
}

/* On macOS a clone has the original's mode and locks, and is open only for reading. */
static int make_clone(const struct content *content, int dir, const char *name)
{
	AUTO_CLOSE int clone = os_clone_file(content->fd, dir, name);
	struct stat st;

	if (clone < 0)
		return -1;
	os_unlock(dir, name);
	fchmod(clone, 0600);
	int fd = openat(dir, name, O_RDWR | O_NOFOLLOW | O_CLOEXEC);
	if (fd < 0 || fstat(fd, &st) < 0 || (uint64_t)st.st_size != content->size) {
		fd_close(&fd);
		unlinkat(dir, name, 0);
	}
	return fd;
}

/*
 * Moves `at` past a hole, and returns where the data there ends. The last byte counts as data, so
 * that copying it sets the size, and fails if the file has shrunk.
 */
static uint64_t find_data(const struct content *content, uint64_t *at)
{
	off_t last = (off_t)content->size - 1, data = lseek(content->fd, (off_t)*at, SEEK_DATA);

	if (data < 0 && errno != ENXIO)
		return content->size;
	data = data < 0 || data > last ? last : data;
	off_t hole = lseek(content->fd, data, SEEK_HOLE);
	*at = (uint64_t)data;
	return hole <= data || hole > last ? content->size : (uint64_t)hole;
}

static int copy_blocks(const struct content *content, int to, const atomic_bool *stop)
{
	/* APFS can report a hole where there is data. */
	uint64_t data_end = is_large_file(content) && !os_is_macos ? 0 : content->size;
	char block[BLOCK_BYTES];

	for (uint64_t at = 0, len; at < content->size; at += len) {
		if (stop && *stop) {
			errno = ECANCELED;
			return CONTENT_UNWRITABLE;
		}
		if (at == data_end) {
			data_end = find_data(content, &at);
			if (lseek(to, (off_t)at, SEEK_SET) < 0)
				return CONTENT_UNWRITABLE;
		}
		len = data_end - at < BLOCK_BYTES ? data_end - at : BLOCK_BYTES;
		if (content_read_at(content, at, block, len) < 0)
			return CONTENT_UNREADABLE;
		if (fd_write_all(to, block, len) < 0)
			return CONTENT_UNWRITABLE;
	}
	return 0;
}

int file_copy_at(const struct content *content, int dir, const char *name, const atomic_bool *stop)
{
	int fd = is_large_file(content) ? make_clone(content, dir, name) : -1;

	if (fd >= 0)
		return fd;
	if ((fd = openat(dir, name, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600)) < 0)
		return CONTENT_UNWRITABLE;
	int result = copy_blocks(content, fd, stop), problem = errno;
	if (result == 0)
		return fd;
	close(fd);
	unlinkat(dir, name, 0);
	errno = problem;
	return result;
}
