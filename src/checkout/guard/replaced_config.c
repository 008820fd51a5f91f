#include "checkout/guard/replaced_config.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/os.h"
#include "base/path.h"
#include "base/text.h"
#include "checkout/guard/configs.h"
#include "checkout/guard/quarantine.h"
#include "repo/gitdir.h"
#include "repo/gitlock.h"

/* Putting the link back takes git's lock, which would fail the next command of a user's script. */
#define QUIET_NS (SECOND_NS / 10)
/* The agent can keep the file busy, or hold its lock. */
#define PATIENCE_MS 2000
/* A program that has read an armed file is about to save it again. */
#define ECHO_MS 500

struct replacement {
	struct scan_access *scan;
	const struct linked_dir *dir;
	int git_dir;
	const char *name, *path, *behind_link;
};

/* `sed -i.bak` and `mv` leave the link under another name, where the user expects the old text. */
static void fill_backups(const struct replacement *file)
{
	AUTO_FREE char *git_dir = path_parent(file->path);
	AUTO_STRV struct strv entries = { 0 };
	AUTO_BUF struct buf text = { 0 };

	if (file_read_exact(&text, file->behind_link, GITCONFIG_MAX_BYTES, IGNORE_ERROR) == 0)
		scan_access_list(file->scan, &entries, git_dir);
	STRV_EACH(entry, &entries) {
		const char *suffix = text_after(entry, file->path);
		AUTO_FREE char *real =
			suffix && *suffix && file_is_link(entry) ? path_real(entry) : NULL;

		if (real && path_same(real, file->behind_link) && strcmp(suffix, ".worktree") != 0)
			file_replace_exact(entry, &text, 0600, IGNORE_ERROR);
	}
}

static bool has_writer(const char *path)
{
	AUTO_CLOSE int fd = os_open_exact(path, OS_READ_FILE);

	return fd < 0 || os_has_writer(fd);
}

/* A copy, since the agent may have the file open. With that file's time, it is no newer. */
static int store(struct gitlock *lock, const struct buf *text, const struct stat *st)
{
	struct timespec time = { st->st_mtime, os_mtime_ns(st) % SECOND_NS };

	if (gitlock_write(lock, text, false, IGNORE_ERROR) < 0)
		return -1;
	futimens(lock->fd, (struct timespec[]){ time, time });
	return gitlock_install(lock, IGNORE_ERROR);
}

/* The inner lock comes before the reading, or one run could store an older text over another's. */
static bool take_over(const struct replacement *file, bool is_overdue)
{
	AUTO_CONFIG_READING struct config_reading reading = { 0 };
	AUTO_GITLOCK struct gitlock inner = { 0 }, outer = { 0 };
	AUTO_BUF struct buf before = { 0 }, safe = { 0 };
	bool is_locked = gitlock_take(&inner, file->behind_link, IGNORE_ERROR) == 0;
	struct stat st;

	if (file_read_exact(&before, file->behind_link, GITCONFIG_MAX_BYTES, IGNORE_ERROR) < 0 ||
	    lstat(file->path, &st) < 0)
		return false;
	bool is_armed = configs_screen(&reading, &safe, file->scan, file->path, &before);
	AUTO_FREE char *now = gitdir_config_path(file->path);
	if (!path_same(now, file->path) || !file_exists(file->path))
		return false;
	if (is_armed) {
		int64_t now_ms = clock_now_ms();
		int64_t last_ms =
			atomic_exchange(&file->scan->guard->tally->config_armed_ms, now_ms);

		quarantine_count_try(file->scan->guard, file->path,
				     now_ms - last_ms > ECHO_MS ? PLANTING_IN_SAVE
								: PLANTING_AT_HAND);
	}
	bool must_act = is_armed || is_overdue;
	if (!must_act && (!is_locked || has_writer(file->path)))
		return false;
	/* With no room for the new text, the old one is still better than one that is armed. */
	if (!buf_equal(&safe, &before) &&
	    ((!is_locked && gitlock_bypass(&inner, file->behind_link, IGNORE_ERROR) < 0) ||
	     store(&inner, &safe, &st) < 0) &&
	    !is_armed)
		return false;
	gitlock_release(&inner);
	bool is_quiet = os_file_clock_ns() - os_ctime_ns(&st) >= QUIET_NS;
	if (!must_act && !is_quiet)
		return false;
	if (gitlock_take(&outer, file->path, IGNORE_ERROR) < 0 && !must_act)
		return false;
	AUTO_FREE char *displaced = config_links_put(file->dir, file->git_dir, file->name, &st);
	AUTO_FREE char *locked = path_parent(file->behind_link), *git_dir = path_parent(locked);
	AUTO_FREE char *path = displaced ? path_join(locked, displaced) : NULL;
	AUTO_FREE char *renamed =
		path && is_armed ? quarantine_rename(file->scan, path, git_dir) : NULL;

	if (renamed)
		configs_report(file->scan, file->path, &reading, renamed, CONFIG_MENDED);
	else if (displaced)
		unlinkat(file->dir->locked, displaced, 0);
	return displaced != NULL;
}

static bool check_file(struct linked_dir *dir, struct linked_file *state, struct scan_access *scan,
		       const char *git_dir, int fd)
{
	AUTO_FREE char *path = path_join(git_dir, state->name);
	AUTO_FREE char *behind_link = xasprintf("%s/" GITDIR_LOCKED "/%s", git_dir, state->name);
	AUTO_FREE char *now = gitdir_config_path(path);
	struct replacement file = { scan, dir, fd, state->name, path, behind_link };

	/* The user has removed the git directory. One that takes its place is not locked. */
	if (dir->is_gone) {
		AUTO_CONFIG_READING struct config_reading reading = { 0 };
		AUTO_BUF struct buf none = { 0 }, safe = { 0 };

		if (file_exists(now) && configs_screen(&reading, &safe, scan, now, &none) &&
		    configs_disarm(&(struct checked_dir){ scan, git_dir }, now))
			quarantine_count_try(scan->guard, path, PLANTING_AT_HAND);
		return file_exists(now);
	}
	if (path_same(now, behind_link)) {
		state->replaced_from_ms = 0;
		return false;
	}
	if (!state->replaced_from_ms) {
		state->replaced_from_ms = clock_now_ms();
		fill_backups(&file);
	}
	if (!file_exists(path))
		return false;
	if (!take_over(&file, clock_now_ms() - state->replaced_from_ms > PATIENCE_MS))
		return true;
	state->replaced_from_ms = 0;
	return false;
}

bool replaced_config_check(struct linked_dir *dir, struct scan_access *scan)
{
	AUTO_FREE char *git_dir = roots_now(scan->guard, dir->git_dir);
	AUTO_CLOSE int fd = dir->locked < 0 ? -1 : scan_access_open_dir_to_change(scan, git_dir);
	bool is_pending = false;

	dir->is_gone = dir->locked >= 0 && !config_links_is_held(dir, fd);
	for (size_t i = 0; fd >= 0 && i < ARRAY_LEN(dir->files); i++)
		if (dir->files[i].name)
			is_pending |= check_file(dir, &dir->files[i], scan, git_dir, fd);
	return is_pending;
}

/* Lists the files that git, JGit or sed are about to rename over a link. The agent can write them.
 */
static void list_unfinished(struct strv *files, const struct config_links *links,
			    struct scan_access *scan)
{
	for (size_t i = 0; i < links->count; i++) {
		AUTO_FREE char *git_dir = roots_now(scan->guard, links->dirs[i].git_dir);
		AUTO_STRV struct strv entries = { 0 };
		struct stat st;

		if (links->dirs[i].locked >= 0)
			scan_access_list(scan, &entries, git_dir);
		STRV_EACH(entry, &entries)
			if ((text_among(path_base(entry), "config.lock config.worktree.lock") ||
			     !fnmatch("sed??????", path_base(entry), 0)) &&
			    !lstat(entry, &st) && S_ISREG(st.st_mode) &&
			    os_ctime_ns(&st) >= links->made_ns)
				strv_add(files, entry);
	}
}

/* The descriptor keeps the inode's number from going to the next save's file. */
static bool outlasts(const char *file, int64_t due_ms)
{
	AUTO_CLOSE int fd = os_open_exact(file, OS_READ_FILE);
	struct stat first, now;

	if (fstat(fd, &first) < 0 && lstat(file, &first) < 0)
		return false;
	for (; !lstat(file, &now) && now.st_ino == first.st_ino; uv_sleep(1))
		if (clock_now_ms() > due_ms)
			return true;
	return false;
}

/*
 * A save that ended after the last check would go unchecked, so it ends now or it fails. That is
 * no cause for another round of checks, each of which another run's agent could then prolong.
 */
static void end_saves(const struct config_links *links, struct scan_access *scan)
{
	AUTO_SCAN_ACCESS struct scan_access own = { .guard = scan->guard, .final = scan->final };
	AUTO_STRV struct strv files = { 0 };
	int64_t due_ms = clock_now_ms() + ECHO_MS;

	list_unfinished(&files, links, scan);
	STRV_EACH(file, &files)
		if (outlasts(file, due_ms))
			quarantine(&own, file, NULL, "an unfinished save of git's config");
}

void replaced_config_settle(struct config_links *links, struct scan_access *scan)
{
	for (int64_t started_ms = clock_now_ms();; uv_sleep(1)) {
		end_saves(links, scan);
		for (size_t i = 0; i < links->count; i++)
			replaced_config_check(&links->dirs[i], scan);
		int64_t armed_ms = scan->guard->tally->config_armed_ms, now_ms = clock_now_ms();
		if (!armed_ms || now_ms - armed_ms > ECHO_MS || now_ms - started_ms > PATIENCE_MS)
			return;
	}
}
