#include "cli/log/reader.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "base/path.h"
#include "base/text.h"

void log_list(struct strv *logs, const char *dir)
{
	AUTO_STRV struct strv paths = { 0 };

	dir_list(&paths, dir);
	STRV_EACH(path, &paths)
		if (text_ends(path, ".jsonl"))
			strv_add(logs, path);
}

bool log_is_of_any(const char *log, const struct strv *run_dirs)
{
	STRV_EACH(dir, run_dirs) {
		AUTO_FREE char *ending = xasprintf("-%s.jsonl", path_base(dir));

		if (text_ends(log, ending))
			return true;
	}
	return false;
}

static void split(struct log_lines *lines, const char *bytes, size_t len, log_line_handler *handler,
		  void *context)
{
	for (const char *end = bytes + len; bytes < end;) {
		const char *newline = memchr(bytes, '\n', end - bytes);
		size_t piece = (newline ? newline : end) - bytes;

		lines->too_long |= lines->partial.len + piece > LOG_LINE_MAX;
		if (!lines->too_long)
			buf_add(&lines->partial, bytes, piece);
		if (!newline)
			return;
		if (!lines->too_long)
			handler(context, buf_str(&lines->partial), lines->partial.len);
		buf_resize(&lines->partial, 0);
		lines->too_long = false;
		bytes = newline + 1;
	}
}

void log_lines_drain(struct log_lines *lines, log_line_handler *handler, void *context)
{
	char chunk[64 * KIB];
	ssize_t len;

	while (lines->fd >= 0 && (len = read(lines->fd, chunk, sizeof(chunk))) > 0)
		split(lines, chunk, (size_t)len, handler, context);
}

void log_lines_release(struct log_lines *lines)
{
	fd_close(&lines->fd);
	buf_release(&lines->partial);
	lines->too_long = false;
}

static bool same_file(int a, int b)
{
	struct stat left, right;

	return a >= 0 && b >= 0 && fstat(a, &left) == 0 && fstat(b, &right) == 0 &&
	       left.st_dev == right.st_dev && left.st_ino == right.st_ino;
}

static int open_log(const char *path)
{
	return open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
}

int log_read(struct log_lines *lines, const char *path, log_line_handler *handler, void *context)
{
	/* Opened before the old file is drained, so that nothing is written to that afterwards. */
	AUTO(log_lines_release) struct log_lines current = { .fd = open_log(path) };
	int why = errno;
	struct stat st;

	log_lines_drain(lines, handler, context);
	if (current.fd < 0) {
		/* The name is also missing for a moment during a rotation. */
		bool rotating = lines->fd >= 0 && fstat(lines->fd, &st) == 0 && st.st_nlink;

		errno = why;
		return rotating ? 0 : -1;
	}
	if (same_file(current.fd, lines->fd))
		return 0;

	AUTO_FREE char *older_path = xasprintf("%s.1", path);
	AUTO(log_lines_release) struct log_lines older = { .fd = open_log(older_path) };
	if (!same_file(older.fd, lines->fd) && !same_file(older.fd, current.fd))
		log_lines_drain(&older, handler, context);
	log_lines_release(lines);
	lines->fd = current.fd;
	current.fd = -1;
	log_lines_drain(lines, handler, context);
	return 0;
}
