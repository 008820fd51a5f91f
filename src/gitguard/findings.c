#include "gitguard/findings.h"

#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/os.h"
#include "base/text.h"

#define MAX_BYTES (2 * MIB)

int findings_open(struct guard *guard, struct error *err)
{
	guard->findings = os_anonymous_file();
	if (guard->findings < 0 || fcntl(guard->findings, F_SETFL, O_APPEND) < 0)
		return error_errno(err, "cannot make a scratch file");
	return 0;
}

/* A record is the path and the message, each ending with NUL, in one write. */
void findings_add(const struct guard *guard, const char *path, const char *format, ...)
{
	AUTO_BUF struct buf record = { 0 };
	AUTO_FREE char *message = NULL;
	va_list args;

	va_start(args, format);
	if (vasprintf(&message, format, args) < 0)
		abort();
	va_end(args);

	size_t len = strlen(path) + strlen(message) + 2;
	size_t before = atomic_fetch_add(&guard->tally->finding_bytes, len);
	if (before > MAX_BYTES)
		return;
	buf_addf(&record, "%s%c%s%c", path, '\0', message, '\0');
	if (before + len > MAX_BYTES) {
		AUTO_FREE char *root = text_shell_word(guard->anchors[0].now);
		AUTO_FREE char *common = text_shell_word(guard->anchors[1].now);

		buf_addf(&record,
			 "%s%cthere was too much to list; to see what else was moved aside: "
			 "find %s %s -name '*.aside-%s-*'%c",
			 guard->anchors[0].now, '\0', root, common, guard->plan->run_id, '\0');
	}
	fd_write_all(guard->findings, record.data, record.len);
}

void findings_read(const struct guard *guard, size_t *offset, finding_fn *take, void *context)
{
	AUTO_BUF struct buf text = { 0 };
	struct stat st;

	if (!guard->tally->finding_bytes || fstat(guard->findings, &st) < 0 ||
	    (size_t)st.st_size <= *offset)
		return;
	size_t room = (size_t)st.st_size - *offset;
	ssize_t len = pread(guard->findings, buf_reserve(&text, room), room, (off_t)*offset);
	buf_resize(&text, len > 0 ? (size_t)len : 0);

	for (const char *path = text.data, *end = path + text.len; path < end;) {
		const char *message = path + strlen(path) + 1;
		const char *next = message < end ? message + strlen(message) + 1 : NULL;

		if (!next || next > end)
			return;
		take(context, path, message);
		*offset += (size_t)(next - path);
		path = next;
	}
}

void findings_log(void *journal, const char *path, const char *message)
{
	json_t *event = journal_event(journal, "guard");

	json_set_text(event, "path", path);
	json_set_text(event, "message", message);
	journal_add(journal, event);
}
