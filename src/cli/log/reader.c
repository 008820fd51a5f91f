#include "cli/log/reader.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>

#include "base/os.h"
#include "base/path.h"
#include "base/text.h"

/* Longer lines are passed over. */
#define LINE_MAX_BYTES MIB

void log_list(struct strv *logs, const struct state *state)
{
	AUTO_FREE char *dir = path_join(state->dir, "logs");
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

void log_reader_drain(struct log_reader *reader, struct strv *lines)
{
	AUTO_BUF struct buf text = { 0 };

	buf_move(&text, &reader->partial);
	if (reader->fd >= 0)
		fd_read_all(&text, reader->fd, SIZE_MAX);
	const char *at = buf_str(&text), *end = at + text.len;
	for (const char *newline; (newline = memchr(at, '\n', end - at)); at = newline + 1)
		if ((size_t)(newline - at) <= LINE_MAX_BYTES)
			strv_take(lines, xstrndup(at, newline - at));
	buf_add(&reader->partial, at, end - at);
}

void log_reader_release(struct log_reader *reader)
{
	fd_close(&reader->fd);
	buf_release(&reader->partial);
}

static bool same_file(int a, int b)
{
	struct stat left, right;

	return a >= 0 && b >= 0 && fstat(a, &left) == 0 && fstat(b, &right) == 0 &&
	       left.st_dev == right.st_dev && left.st_ino == right.st_ino;
}

static int open_log(const char *path)
{
	return open(path, OS_READ_FILE);
}

int log_read(struct log_reader *reader, const char *path, struct strv *lines, struct error *err)
{
	if (reader->has_gone)
		return 0;
	/* Opened before the old file is drained, so that nothing is written to that afterwards. */
	AUTO(log_reader_release) struct log_reader current = { .fd = open_log(path) };
	int why = errno;
	struct stat st;

	log_reader_drain(reader, lines);
	if (current.fd < 0) {
		/* The name is also missing for a moment during a rotation. */
		if (reader->fd >= 0 && fstat(reader->fd, &st) == 0 && st.st_nlink)
			return 0;
		reader->has_gone = true;
		log_reader_release(reader);
		errno = why;
		return why == ENOENT ? 0 : error_errno(err, "cannot read the log %s", path);
	}
	if (same_file(current.fd, reader->fd))
		return 0;

	AUTO_FREE char *older_path = xasprintf("%s.1", path);
	AUTO(log_reader_release) struct log_reader older = { .fd = open_log(older_path) };
	if (!same_file(older.fd, reader->fd) && !same_file(older.fd, current.fd))
		log_reader_drain(&older, lines);
	log_reader_release(reader);
	reader->fd = current.fd;
	current.fd = -1;
	log_reader_drain(reader, lines);
	return 0;
}
