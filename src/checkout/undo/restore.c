#include "checkout/undo/restore.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "base/os.h"
#include "base/path.h"
#include "base/text.h"
#include "checkout/guard/own_copy.h"
#include "checkout/undo/restore_check.h"
#include "checkout/undo/saved_content.h"
#include "plan/packs.h"
#include "repo/gitdir.h"

#define DIR_FLAGS (O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)

static bool is_restored(const struct file_change *change)
{
	return change && !change->kept;
}

static bool goes_back(const struct changes *changes, const struct entry *entry)
{
	return is_restored(changes_find_file(changes, entry->path));
}

/* While runs are live, a config is read and written through its link. */
static char *locate(const struct changes *changes, const struct entry *entry)
{
	AUTO_FREE char *path = undo_locate(changes->undo, entry->path);

	return entry->git_len ? gitdir_config_path(path) : mem_take(&path);
}

static void set_mode(const struct changes *changes, const char *path, mode_t mode)
{
	AUTO_FREE char *file = undo_locate(changes->undo, path);
	AUTO_CLOSE int dir = dir_open_parent(file);

	file_set_mode_at(dir, path_base(path), mode);
}

static bool is_closed_dir(const struct entry *entry)
{
	return entry->kind == ENTRY_DIR && (entry->mode & S_IRWXU) != S_IRWXU && !entry->omission;
}

static void open_dirs(const struct changes *changes)
{
	struct stat st;

	if (!lstat(changes->undo->root, &st) && (st.st_mode & S_IRWXU) != S_IRWXU)
		set_mode(changes, changes->undo->root, (st.st_mode & 07777) | S_IRWXU);
	SNAPSHOT_EACH(entry, &changes->now)
		if (is_closed_dir(entry))
			set_mode(changes, entry->path, entry->mode | S_IRWXU);
}

/* Sets the final modes of directories, deepest first, while they can still be reached. */
static void close_dirs(const struct changes *changes, bool restored)
{
	AUTO_FREE struct entry *dirs = NULL;
	size_t count = 0;

	SNAPSHOT_EACH(entry, &changes->now)
		if (is_closed_dir(entry) && !(restored && goes_back(changes, entry)))
			*ARRAY_PUSH(dirs, count) = *entry;
	SNAPSHOT_EACH(entry, &changes->before)
		if (restored && entry->kind == ENTRY_DIR &&
		    (goes_back(changes, entry) || !snapshot_find(&changes->now, entry->path)))
			*ARRAY_PUSH(dirs, count) = *entry;
	mem_sort(dirs, count, sizeof(*dirs));
	while (count--)
		set_mode(changes, dirs[count].path, dirs[count].mode);
}

/* The next launch makes such a pack read-only inside, or gives it a copy. */
static bool link_pack(struct changes *changes, struct entry *entry, int dir, struct stat *st)
{
	AUTO_FREE char *path = undo_locate(changes->undo, entry->path);

	if (entry->role != ROLE_GIT_OBJECT || !packs_is_large(path, st) ||
	    !changes_is_common(changes, entry) ||
	    entry_read(entry, dir, path_base(path), st, READ_UNLOCK, changes->undo->store,
		       IGNORE_ERROR) < 0 ||
	    !store_link_in(changes->undo->store, path, id_format(&entry->id).hex))
		return false;
	entry->place = PLACE_STORE;
	return true;
}

static int save_entry(struct changes *changes, struct entry *entry, bool is_target, bool alone,
		      struct error *err)
{
	const char *name = path_base(entry->path);
	struct stat st;

	/* A file that is about to be overwritten needs a stored copy that is known to be whole. */
	if (is_target
		    ? id_is_set(&entry->id) && !store_verify(changes->undo->store, &entry->id, err)
		    : store_has(changes->undo->store, &entry->id, entry->size)) {
		entry->place = PLACE_STORE;
		return 0;
	}
	AUTO_FREE char *file = locate(changes, entry);
	AUTO_CLOSE int dir = dir_open_parent(file);
	int result = fstatat(dir, name, &st, AT_SYMLINK_NOFOLLOW);
	struct entry kept = *entry;
	if (!result && !(alone && !is_target && link_pack(changes, &kept, dir, &st)))
		result = entry_read(&kept, dir, name, &st, READ_STORE | READ_UNLOCK,
				    changes->undo->store, err);
	if (result == CONTENT_UNREADABLE && is_target) {
		error_errno(err, "cannot save %s, so nothing was restored", entry->path);
		return error_hint(err, "move it away, or name only other paths");
	}
	/* The time stays as scanned, so a file that changed since then is not overwritten. */
	kept.mtime_ns = entry->mtime_ns;
	*entry = kept;
	entry->place = result ? PLACE_NOWHERE : PLACE_STORE;
	return result == CONTENT_UNWRITABLE ? -1 : 0;
}

/* Git directories are saved whole: once the refs are back, `git gc` drops the run's commits. */
static int save_replaced(struct changes *changes, struct save *own, bool alone, struct error *err)
{
	struct undo *undo = changes->undo;

	SNAPSHOT_EACH(entry, &changes->now) {
		bool is_target = goes_back(changes, entry);

		if (!alone && !(entry->flags & ENTRY_GUARDED) &&
		    changes_find_file(changes, entry->path))
			entry->flags |= ENTRY_UNCHECKED;
		if (entry->kind != ENTRY_DIR && !entry->omission &&
		    (is_target || entry_is_in_git_dir(entry)) &&
		    save_entry(changes, entry, is_target, alone, err) < 0)
			return -1;
		if (progress_is_due(&undo->progress))
			notice("saving what is to be replaced: %zu of %zu files",
			       (size_t)(entry - changes->now.entries), changes->now.len);
	}
	if (snapshot_store(&changes->now, undo->store, &own->start, err) < 0 ||
	    save_write(own, undo, err) < 0)
		return -1;
	if (os_sync_file_system(undo->store->blobs) < 0)
		return error_errno(err, "cannot write to %s", undo->store->dir);
	return 0;
}

/* The user, or another worktree's run, may be at work. What they have just written is not saved. */
static bool is_unchanged_since_scan(const struct entry *found, int dir, const char *name)
{
	struct entry there = { .path = (char *)name };
	struct stat st;

	if (fstatat(dir, name, &st, AT_SYMLINK_NOFOLLOW) < 0 ||
	    !(S_ISDIR(st.st_mode) || S_ISREG(st.st_mode) || S_ISLNK(st.st_mode)) ||
	    gitdir_is_placeholder(&st))
		return true;
	entry_set_status(&there, &st);
	return found && there.kind == found->kind &&
	       (there.kind == ENTRY_DIR ||
		(there.size == found->size && there.mtime_ns == found->mtime_ns));
}

static int report_kept(const struct file_change *change)
{
	notice("kept %s, which has changed just now", change->path);
	return 0;
}

static int unlink_unlocking(int dir, const char *name, int flags)
{
	if (unlinkat(dir, name, flags) == 0 || errno == ENOENT)
		return 0;
	return errno == EPERM && os_unlock(dir, name) ? unlinkat(dir, name, flags) : -1;
}

static int remove_one(const struct changes *changes, const struct file_change *change)
{
	const struct entry *before = change->before, *now = change->now;
	const char *name = path_base(change->path);

	if (!now || (before && (before->kind == ENTRY_DIR) == (now->kind == ENTRY_DIR)))
		return 0;
	AUTO_FREE char *file = locate(changes, now);
	AUTO_CLOSE int dir = dir_open_parent(file);
	if (dir < 0)
		return errno == ENOENT ? 0 : -1;
	if (!is_unchanged_since_scan(now, dir, name))
		return report_kept(change);
	if (unlink_unlocking(dir, name, now->kind == ENTRY_DIR ? AT_REMOVEDIR : 0) == 0)
		return 0;
	/* It holds what no snapshot lists, such as a socket or a quarantined file. */
	return !before && (errno == ENOTEMPTY || errno == EEXIST) ? 0 : -1;
}

/* Opens a directory, making it and those above it where they are missing. */
static int make_dir(const char *path)
{
	int fd = os_open_exact(path, DIR_FLAGS);
	struct stat st;

	if (fd >= 0 || !file_errno_is_missing() || !strcmp(path, "/"))
		return fd;
	AUTO_FREE char *above = path_parent(path);
	AUTO_CLOSE int parent = make_dir(above);
	const char *name = path_base(path);
	if (parent < 0)
		return -1;
	if (!fstatat(parent, name, &st, AT_SYMLINK_NOFOLLOW) &&
	    (S_ISFIFO(st.st_mode) || S_ISSOCK(st.st_mode)))
		unlinkat(parent, name, 0);
	if (mkdirat(parent, name, 0777) < 0)
		return -1;
	return openat(parent, name, DIR_FLAGS);
}

/* The file gets the current time, so that a build does not take it for older than its products. */
static int write_temporary(const struct changes *changes, const struct entry *entry,
			   const struct content *content, int dir, const char *name)
{
	if (entry->kind == ENTRY_LINK) {
		AUTO_BUF struct buf target = { 0 };

		return content_load(content, &target) < 0 ? -1 : symlinkat(target.data, dir, name);
	}
	AUTO_CLOSE int fd = file_copy_at(content, dir, name, NULL);
	/* git would trust the index about a file restored within the second it was staged. */
	struct timespec then = { .tv_sec = (time_t)changes->save->time - 1 };
	if (fd < 0 || !file_set_mode_at(dir, name, entry->mode))
		return -1;
	return futimens(fd,
			entry->role == ROLE_GIT_INDEX ? (struct timespec[]){ then, then } : NULL);
}

static int put_back(const struct changes *changes, const struct file_change *change)
{
	const struct entry *before = change->before, *now = change->now;
	AUTO_FREE char *path = locate(changes, before);
	AUTO_FREE char *parent = path_parent(path);
	AUTO_CLOSE int dir = make_dir(before->kind == ENTRY_DIR ? path : parent);
	const char *name = path_base(path);
	/* If a kill leaves this file behind, the next undo of the save, or a launch, removes it. */
	AUTO_FREE char *temporary =
		xasprintf(COPY_PREFIX "%llu", strtoull(changes->save->run, NULL, 16));
	struct content content;

	if (dir < 0 || before->kind == ENTRY_DIR)
		return dir < 0 ? -1 : 0;
	if (saved_content_open(changes, change, &content, IGNORE_ERROR) < 0)
		return -1;
	unlinkat(dir, temporary, 0);
	int result = write_temporary(changes, before, &content, dir, temporary);
	fd_close(&content.fd);
	if (!result && !is_unchanged_since_scan(now, dir, name)) {
		report_kept(change);
	} else if (!result) {
		os_unlock(dir, name);
		if (renameat(dir, temporary, dir, name) == 0)
			return 0;
		result = -1;
	}
	int problem = errno;
	unlinkat(dir, temporary, 0);
	errno = problem;
	return result;
}

static int remove_added(const struct changes *changes, struct error *err)
{
	for (size_t i = changes->file_count; i-- > 0;) {
		const struct file_change *change = &changes->files[i];

		if (is_restored(change) && remove_one(changes, change) < 0)
			return error_errno(err, "cannot restore %s", change->path);
		if (progress_is_due(&changes->undo->progress))
			notice("removing what the run added: %zu files to go", i);
	}
	return 0;
}

static bool is_put_back(const struct file_change *change)
{
	return is_restored(change) && change->before;
}

/* Puts back either git's objects or all else. `done` counts both. */
static int put_back_all(const struct changes *changes, bool objects, size_t *done,
			struct error *err)
{
	size_t total = 0;

	for (size_t i = 0; i < changes->file_count; i++)
		total += is_put_back(&changes->files[i]);
	for (size_t i = 0; i < changes->file_count; i++) {
		const struct file_change *change = &changes->files[i];

		if (!is_put_back(change) || (change->before->role == ROLE_GIT_OBJECT) != objects)
			continue;
		if (put_back(changes, change) < 0)
			return error_errno(err, "cannot restore %s", change->path);
		++*done;
		if (progress_is_due(&changes->undo->progress))
			notice("restored %zu of %zu files", *done, total);
	}
	return 0;
}

int restore(struct changes *changes, struct order *order, struct error *err)
{
	AUTO_SNAPSHOT struct snapshot after = { 0 };
	bool alone = order_number(order);
	char run[RUN_ID_LEN + 1];
	struct save own = { .run = run,
			    .command = "undo",
			    .undoes = changes->save->run,
			    .time = time(NULL),
			    .changed = true };
	struct error problem;
	size_t done = 0;

	text_random_hex(run, sizeof(run));
	changes->undo->progress = progress_start();
	if (saved_content_gather(changes, is_restored, err) < 0)
		return -1;
	open_dirs(changes);
	if (restore_check_begin(changes, run, order, err) < 0 ||
	    save_replaced(changes, &own, alone, err) < 0) {
		close_dirs(changes, false);
		return -1;
	}
	/* Objects come before the refs and the index that name them. */
	bool failed = remove_added(changes, err) < 0 ||
		      put_back_all(changes, true, &done, err) < 0 ||
		      put_back_all(changes, false, &done, err) < 0 ||
		      (changes->refs_through_git && restore_refs(changes, err) < 0);
	restore_check_end();
	if (failed)
		return error_hint(err,
				  "nothing is lost; mend that, and go on with: projbox undo %s",
				  own.undoes);
	close_dirs(changes, true);
	if (changes_scan_end(changes, &after, &changes->now, &own.end, &problem) < 0 ||
	    save_write(&own, changes->undo, &problem) < 0)
		notice("warning: %s; to reverse this undo, name it: projbox undo %s", problem.text,
		       run);
	notice("restored; to reverse this: projbox undo %s", run);
	return 0;
}
