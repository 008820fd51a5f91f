/* Both keys change in one step, since git dies on a hook that has an event and no command. */

#include <errno.h>
#include <string.h>

#include "base/path.h"
#include "cli/hook/hook.h"
#include "repo/gitedit.h"
#include "repo/gitlock.h"
#include "repo/hooks.h"

/* gitedit keeps an emptied heading that follows a comment, but this one was never the user's. */
static void drop_empty_heading(struct buf *text)
{
	static const char heading[] = "\n[hook \"projbox\"]";
	char *start = strstr(buf_str(text), heading), *end = start ? start + strlen(heading) : NULL;

	if (!end || *end != '\n' || (end[1] && end[1] != '['))
		return;
	memmove(start, end, strlen(end));
	buf_resize(text, text->len - strlen(heading));
}

int hook_config_set(const struct repo *repo, const char *command, struct error *err)
{
	AUTO_FREE char *named = path_join(repo->common_dir, "config");
	AUTO_FREE char *path = path_real(named);
	AUTO_GITCONFIG struct gitconfig changes = { 0 };
	AUTO_BUF struct buf before = { 0 }, after = { 0 };
	AUTO_GITLOCK struct gitlock lock = { 0 };

	gitconfig_add(&changes, "hook.projbox.command", command);
	for (const char *const *name = hooks_names; *name; name++)
		gitconfig_add(&changes, "hook.projbox.event", command ? *name : NULL);
	if (gitlock_take(&lock, path, err) < 0) {
		if (err->code == EEXIST)
			error_hint(err, "if no git command is running, remove %s.lock", path);
		return -1;
	}
	if (file_read(&before, path, GITCONFIG_MAX_BYTES, err) < 0 && !file_was_missing(err))
		return -1;
	if (gitedit_set(&after, &before, &changes, err) < 0)
		return error_at(err, path);
	drop_empty_heading(&after);
	return gitlock_commit(&lock, &after, true, err);
}
