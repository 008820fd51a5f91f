/*
 * The section is written as text: it has a key of several values, and must appear in one step,
 * since git dies on a hook that has an event and no command.
 */

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/path.h"
#include "base/text.h"
#include "cli/hook/hook.h"
#include "repo/hooks.h"

#define HEADER "[hook \"projbox\"]\n"

/* Copies text without our section. A line that the user added to it stays, under its header. */
static void copy_without_section(struct buf *out, const struct buf *text)
{
	bool ours = false, header_due = false;

	for (size_t at = 0, len; at < text->len; at += len) {
		const char *line = text->data + at, *end = memchr(line, '\n', text->len - at);
		const char *start = line + strspn(line, " \t");

		len = end ? (size_t)(end - line) + 1 : text->len - at;
		if (*start == '[')
			ours = header_due = text_after(start, HEADER) != NULL;
		if (ours && (*start == '[' || text_after(start, "command = ") ||
			     text_after(start, "event = ")))
			continue;
		if (header_due && !strchr("#;\r\n", *start)) {
			buf_adds(out, HEADER);
			header_due = false;
		}
		buf_add(out, line, len);
	}
}

static int rewrite(int fd, const char *lock, const char *path, const char *command,
		   struct error *err)
{
	AUTO_BUF struct buf before = { 0 };
	AUTO_BUF struct buf after = { 0 };
	struct stat st = { .st_mode = 0644 };

	if (stat(path, &st) == 0 && file_read(&before, path, GITCONFIG_MAX_BYTES, err) < 0)
		return -1;
	copy_without_section(&after, &before);
	if (command) {
		AUTO_GITCONFIG struct gitconfig config = { 0 };

		if (after.len && after.data[after.len - 1] != '\n')
			buf_addc(&after, '\n');
		gitconfig_add(&config, "hook.projbox.command", command);
		gitconfig_format(&after, &config);
		for (const char *const *name = hooks_names; *name; name++)
			buf_addf(&after, "\tevent = %s\n", *name);
	}
	if (fd_write_all(fd, after.data, after.len) < 0 || fchmod(fd, st.st_mode & 0777) < 0 ||
	    fsync(fd) < 0 || rename(lock, path) < 0)
		return error_errno(err, "cannot write %s", path);
	return 0;
}

int hook_config_set(const struct repo *repo, const char *command, struct error *err)
{
	AUTO_FREE char *named = path_join(repo->common_dir, "config");
	AUTO_FREE char *path = path_real(named);
	AUTO_FREE char *lock = xasprintf("%s.lock", path);
	AUTO_CLOSE int fd = open(lock, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

	if (fd < 0) {
		error_errno(err, "cannot lock %s", path);
		if (err->code == EEXIST)
			error_hint(err, "if no git command is running, remove %s", lock);
		return -1;
	}
	if (rewrite(fd, lock, path, command, err) == 0)
		return 0;
	unlink(lock);
	return -1;
}
