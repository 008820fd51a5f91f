#include "checkout/guard/findings.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/os.h"
#include "base/path.h"
#include "base/text.h"
#include "checkout/parent.h"

#define MAX_BYTES (2 * MIB)

/* A record is these strings, each ending with NUL, in one write. The last two may be empty. */
enum field { FIELD_PATH, FIELD_MESSAGE, FIELD_DIR, FIELD_INODE, FIELD_COUNT };

int findings_open(struct guard *guard, struct error *err)
{
	guard->findings = os_anonymous_file();
	if (guard->findings < 0 || fcntl(guard->findings, F_SETFL, O_APPEND) < 0)
		return error_errno(err, "cannot make a scratch file");
	return 0;
}

static char *inode_of(const char *dir)
{
	struct stat st;

	return lstat(dir, &st) < 0 ? xstrdup("") : xasprintf("%" PRIx64, (uint64_t)st.st_ino);
}

void findings_add_in(const struct guard *guard, const char *dir, const char *path,
		     const char *format, ...)
{
	AUTO_FREE char *inode = inode_of(dir);
	AUTO_BUF struct buf record = { 0 };
	AUTO_FREE char *message = NULL;
	va_list args;

	va_start(args, format);
	if (vasprintf(&message, format, args) < 0)
		abort();
	va_end(args);
	buf_addf(&record, "%s%c%s%c%s%c%s%c", path, 0, message, 0, dir, 0, inode, 0);
	size_t before = atomic_fetch_add(&guard->tally->finding_bytes, record.len);
	if (before > MAX_BYTES)
		return;
	if (before + record.len > MAX_BYTES) {
		AUTO_FREE char *root = text_shell_word(guard->roots[0].now);
		AUTO_FREE char *common = text_shell_word(guard->roots[1].now);

		buf_addf(&record,
			 "%s%cthere was too much to list; to see what else was moved aside: "
			 "find %s %s -name '*.aside-%s-*'%c%c%c",
			 guard->roots[0].now, 0, root, common, guard->plan->run_id, 0, 0, 0);
	}
	fd_write_all(guard->findings, record.data, record.len);
}

/* The directory is quoted by itself, so that it can be replaced. */
char *findings_word(const char *dir, const char *path)
{
	const char *below = path_below(path, dir);

	if (!below || !*below)
		return text_shell_word(path);
	AUTO_FREE char *first = text_shell_word(dir);
	AUTO_FREE char *rest = text_shell_word(below);
	return xasprintf("%s/%s", first, rest);
}

static void read_from(struct buf *text, const struct guard *guard, size_t offset)
{
	struct stat st;

	if (!guard->tally->finding_bytes || fstat(guard->findings, &st) < 0 ||
	    (size_t)st.st_size <= offset)
		return;
	size_t room = (size_t)st.st_size - offset;
	ssize_t len = pread(guard->findings, buf_reserve(text, room), room, (off_t)offset);
	buf_resize(text, len > 0 ? (size_t)len : 0);
}

/* Moves *at past a whole record, or returns false. */
static bool next_record(const char *fields[FIELD_COUNT], const struct buf *text, size_t *at)
{
	size_t end = *at;

	for (int i = 0; i < FIELD_COUNT; i++) {
		if (end >= text->len)
			return false;
		fields[i] = text->data + end;
		end += strlen(fields[i]) + 1;
	}
	if (end <= text->len)
		*at = end;
	return end <= text->len;
}

static unsigned flags_of(const char *const *fields)
{
	return strcmp(fields[FIELD_DIR], FINDINGS_LOG_ONLY) ? 0 : FINDING_UNREPORTED;
}

size_t findings_send(const struct guard *guard, size_t from)
{
	AUTO_BUF struct buf text = { 0 };
	const char *fields[FIELD_COUNT];
	size_t at = 0;

	read_from(&text, guard, from);
	while (next_record(fields, &text, &at))
		parent_send_finding(
			flags_of(fields) |
				(from + at <= guard->tally->logged_bytes ? FINDING_LOGGED : 0),
			fields[FIELD_PATH], fields[FIELD_MESSAGE], NULL);
	return from + at;
}

/* Where a finding's directory is now, which the caller frees. */
static char *locate(const struct guard *guard, json_t *by_inode, const char *const *fields)
{
	const char *moved = json_string_value(json_object_get(by_inode, fields[FIELD_INODE]));
	AUTO_FREE char *inode = inode_of(fields[FIELD_DIR]);

	if (!*fields[FIELD_DIR] || !strcmp(inode, fields[FIELD_INODE]))
		return xstrdup(fields[FIELD_DIR]);
	return moved ? xstrdup(moved) : roots_now(guard, fields[FIELD_DIR]);
}

void findings_correct(const struct guard *guard, const struct strv *git_dirs)
{
	AUTO_JSON json_t *by_inode = json_object();
	AUTO_BUF struct buf text = { 0 };
	const char *fields[FIELD_COUNT];

	read_from(&text, guard, 0);
	for (size_t i = 0; text.len && i < git_dirs->len; i++) {
		AUTO_FREE char *inode = inode_of(git_dirs->items[i]);

		if (*inode)
			json_object_set_new(by_inode, inode,
					    json_string_nocheck(git_dirs->items[i]));
	}
	for (size_t at = 0; next_record(fields, &text, &at);) {
		if (!strcmp(fields[FIELD_DIR], FINDINGS_LOG_ONLY))
			continue;
		AUTO_FREE char *dir = locate(guard, by_inode, fields);
		if (!strcmp(dir, fields[FIELD_DIR]))
			continue;
		AUTO_FREE char *old_word = text_shell_word(fields[FIELD_DIR]);
		AUTO_FREE char *new_word = text_shell_word(dir);
		AUTO_FREE char *old = xasprintf(" %s/", old_word);
		AUTO_FREE char *new = xasprintf(" %s/", new_word);
		AUTO_FREE char *message = text_replace(fields[FIELD_MESSAGE], old, new);
		parent_send_finding(0, fields[FIELD_PATH], message, fields[FIELD_MESSAGE]);
	}
}
