#include "base/journal.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <time.h>
#include <unistd.h>

#include "base/text.h"

#define TIME_SIZE sizeof("2000-01-01T00:00:00.000Z")

static void format_now(char text[TIME_SIZE])
{
	struct timespec now;
	struct tm parts;

	clock_gettime(CLOCK_REALTIME, &now);
	size_t len = strftime(text, TIME_SIZE, "%Y-%m-%dT%H:%M:%S", gmtime_r(&now.tv_sec, &parts));
	snprintf(text + len, TIME_SIZE - len, ".%03uZ", (unsigned)(now.tv_nsec / 1000000) % 1000);
}

/* A run holds a lock on its file, which keeps the file of a long run from being removed. */
static void prune(const char *dir)
{
	AUTO_STRV struct strv files = { 0 };
	size_t bytes = 0;
	struct stat st;

	dir_list(&files, dir);
	for (size_t i = files.len; i-- > 0;) {
		bytes += stat(files.items[i], &st) ? 0 : (size_t)st.st_size;
		if (files.len - i < JOURNAL_KEPT_FILES && bytes <= JOURNAL_KEPT_BYTES)
			continue;
		AUTO_CLOSE int fd = open(files.items[i], O_RDONLY | O_CLOEXEC);
		if (fd >= 0 && flock(fd, LOCK_EX | LOCK_NB) == 0)
			unlink(files.items[i]);
	}
}

static int open_file(const char *path)
{
	int fd = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);

	if (fd >= 0)
		flock(fd, LOCK_SH | LOCK_NB);
	return fd;
}

int journal_open(struct journal *journal, const char *dir, const char *run_id, struct error *err)
{
	char now[TIME_SIZE];

	*journal = (struct journal){ .fd = -1 };
	if (dir_make_exact(dir, err) < 0)
		return -1;
	prune(dir);
	format_now(now);
	AUTO_FREE char *stamp = text_replace(now, ":", "");
	journal->path = xasprintf("%s/%s-%s.jsonl", dir, stamp, run_id);
	journal->run_id = xstrdup(run_id);
	journal->fd = open_file(journal->path);
	return journal->fd < 0 ? error_errno(err, "cannot create the log %s", journal->path) : 0;
}

void journal_take_over(struct journal *journal)
{
	struct stat st;

	journal->fd = open_file(journal->path);
	journal->size = fstat(journal->fd, &st) < 0 ? 0 : (size_t)st.st_size;
	journal->observe = NULL;
	buf_resize(&journal->pending, 0);
}

json_t *journal_event(const struct journal *journal, const char *name)
{
	char now[TIME_SIZE];

	format_now(now);
	return json_pack("{ss ss ss}", "time", now, "run", journal->run_id, "event", name);
}

json_t *journal_host_event(const struct journal *journal, const char *name, const char *host,
			   int port)
{
	json_t *event = journal_event(journal, name);

	json_set_text(event, "host", host);
	json_object_set_new(event, "port", json_integer(port));
	return event;
}

void journal_add(struct journal *journal, json_t *event)
{
	if (journal->observe)
		journal->observe(journal->context, event);
	/* ASCII alone, so that even `cat` of the log cannot steer a terminal. */
	json_add_line(&journal->pending, event, JSON_COMPACT | JSON_ENSURE_ASCII);
	json_decref(event);
	if (journal->pending.len > 64 * KIB)
		journal_flush(journal);
}

void journal_note(struct journal *journal, const char *name, const char *message)
{
	json_t *event = journal_event(journal, name);

	json_set_text(event, "message", message);
	journal_add(journal, event);
}

void journal_error(struct journal *journal, const struct error *err)
{
	AUTO_FREE char *message = xasprintf("%s%s%s", err->text, *err->hint ? "; " : "", err->hint);

	journal_note(journal, "error", message);
}

static void rotate(struct journal *journal)
{
	AUTO_FREE char *older = xasprintf("%s.1", journal->path);

	if (journal->fd >= 0 && rename(journal->path, older) < 0)
		return;
	fd_close(&journal->fd);
	journal->fd = open_file(journal->path);
	journal->size = 0;
}

void journal_flush(struct journal *journal)
{
	struct buf *pending = &journal->pending;

	if (!pending->len)
		return;
	if (journal->fd < 0 || journal->size + pending->len > JOURNAL_FILE_MAX)
		rotate(journal);
	if (journal->size < JOURNAL_FILE_MAX &&
	    fd_write_all(journal->fd, pending->data, pending->len) == 0) {
		journal->size += pending->len;
	} else {
		for (size_t i = 0; i < pending->len; i++)
			journal->lost += pending->data[i] == '\n';
		/* Half a line would spoil the next one. */
		if (ftruncate(journal->fd, (off_t)journal->size) < 0)
			fd_close(&journal->fd);
	}
	buf_resize(pending, 0);
}

void journal_close(struct journal *journal)
{
	if (!journal->path)
		return;
	journal_flush(journal);
	fd_close(&journal->fd);
	buf_release(&journal->pending);
	mem_replace(&journal->path, NULL);
	mem_replace(&journal->run_id, NULL);
}
