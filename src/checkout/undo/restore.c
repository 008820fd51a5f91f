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
#include "checkout/undo/aside.h"
#include "checkout/undo/restore_check.h"
#include "checkout/undo/saved_content.h"
#include "checkout/undo/summary.h"
#include "plan/packs.h"
#include "repo/gitdir.h"

#define FAILURES_SHOWN 10

struct restorer {
	struct changes *changes;
	struct save own; /* this undo's */
	bool alone;
	/* If a kill leaves this file behind, the next undo of the save, or a launch, removes it. */
	char *temporary;
	size_t failures;
	int code; /* the errno of the last failure */
};

static bool is_restored(const struct file_change *change)
{
	return change && !change->fate.kept;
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
	for (size_t i = 0; restored && i < changes->file_count; i++) {
		const struct file_change *change = &changes->files[i];

		if (change->before && change->before->kind == ENTRY_DIR &&
		    (is_restored(change) || !change->now))
			*ARRAY_PUSH(dirs, count) = *change->before;
	}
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

static void note_failure(struct restorer *restorer, struct file_change *change)
{
	restorer->code = errno;
	if (restorer->failures++ < FAILURES_SHOWN)
		notice("cannot restore %s: %s", change->path, strerror(restorer->code));
	change->fate.kept = KEEP_BLOCKED;
}

static int save_entry(struct restorer *restorer, struct entry *entry, bool is_target,
		      struct error *err)
{
	struct changes *changes = restorer->changes;
	struct store *store = changes->undo->store;
	const char *name = path_base(entry->path);
	struct entry kept = *entry;
	struct stat st;

	if (!is_target && store_has(store, &entry->id, entry->size)) {
		entry->place = PLACE_STORE;
		return 0;
	}
	AUTO_FREE char *file = locate(changes, entry);
	AUTO_CLOSE int dir = dir_open_parent(file);
	/* git reads its own files from the store, so those are copied. */
	if (!entry->git_len && aside_link(store, restorer->own.run, entry->path, dir)) {
		entry->place = PLACE_ASIDE;
		return 0;
	}
	if (is_target && id_is_set(&entry->id) && !store_verify(store, &entry->id, err)) {
		entry->place = PLACE_STORE;
		return 0;
	}
	int result = fstatat(dir, name, &st, AT_SYMLINK_NOFOLLOW);
	if (!result && !(restorer->alone && !is_target && link_pack(changes, &kept, dir, &st)))
		result = entry_read(&kept, dir, name, &st, READ_STORE | READ_UNLOCK, store, err);
	/* The time stays as scanned, so a file that changed since then is not overwritten. */
	kept.mtime_ns = entry->mtime_ns;
	*entry = kept;
	entry->place = result ? PLACE_NOWHERE : PLACE_STORE;
	if (result == CONTENT_UNWRITABLE && entry->git_len)
		return -1;
	if (result && is_target)
		note_failure(restorer, changes_find_file(changes, entry->path));
	return 0;
}

/* Git directories are saved whole: once the refs are back, `git gc` drops the run's commits. */
static int save_replaced(struct restorer *restorer, struct error *err)
{
	struct changes *changes = restorer->changes;
	struct undo *undo = changes->undo;

	SNAPSHOT_EACH(entry, &changes->now) {
		bool is_target = goes_back(changes, entry);

		if (!restorer->alone && !(entry->flags & ENTRY_GUARDED) &&
		    changes_find_file(changes, entry->path))
			entry->flags |= ENTRY_UNCHECKED;
		if (is_target)
			entry->omission = OMIT_NOTHING;
		if (entry->kind != ENTRY_DIR && !entry->omission &&
		    (is_target || entry_is_in_git_dir(entry)) &&
		    save_entry(restorer, entry, is_target, err) < 0)
			return -1;
		if (progress_is_due(&undo->progress))
			notice("saving what is to be replaced: %zu of %zu files",
			       (size_t)(entry - changes->now.entries), changes->now.len);
	}
	if (snapshot_store(&changes->now, undo->store, &restorer->own.start, err) < 0 ||
	    save_write(&restorer->own, undo, err) < 0)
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

static int keep_changed(struct file_change *change)
{
	notice("kept %s, which has changed just now", change->path);
	change->fate.kept = KEEP_IN_USE;
	return 0;
}

static int dispose(const struct restorer *restorer, const struct file_change *change, int dir)
{
	return aside_dispose(restorer->changes->undo->store, restorer->own.run, change->now, dir,
			     restorer->temporary, change->path);
}

static int remove_one(const struct restorer *restorer, struct file_change *change)
{
	const struct entry *before = change->before, *now = change->now;
	const char *name = path_base(change->path);

	if (!now || (before && (before->kind == ENTRY_DIR) == (now->kind == ENTRY_DIR)))
		return 0;
	AUTO_FREE char *file = locate(restorer->changes, now);
	AUTO_CLOSE int dir = dir_open_parent(file);
	if (dir < 0)
		return errno == ENOENT ? 0 : -1;
	if (!is_unchanged_since_scan(now, dir, name))
		return keep_changed(change);
	os_unlock(dir, name);
	if (now->kind != ENTRY_DIR && renameat(dir, name, dir, restorer->temporary) == 0)
		return dispose(restorer, change, dir);
	if ((now->kind == ENTRY_DIR && unlinkat(dir, name, AT_REMOVEDIR) == 0) || errno == ENOENT)
		return 0;
	/* It holds what no snapshot lists, such as a socket or a quarantined file. */
	return !before && (errno == ENOTEMPTY || errno == EEXIST) ? 0 : -1;
}

/* Opens a directory, making it and those above it where they are missing. */
static int make_dir(const char *path)
{
	int fd = os_open_exact(path, OS_READ_DIR);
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
	return openat(parent, name, OS_READ_DIR | O_NOFOLLOW);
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
	struct timespec then = { .tv_sec = (time_t)changes->from->time - 1 };
	if (fd < 0 || !file_set_mode_at(dir, name, entry->mode))
		return -1;
	return futimens(fd,
			entry->role == ROLE_GIT_INDEX ? (struct timespec[]){ then, then } : NULL);
}

/* Gives the temporary file its name, without overwriting what another process puts there. */
static int move_into_place(const struct restorer *restorer, struct file_change *change, int dir)
{
	const char *name = path_base(change->path);

	if (!is_unchanged_since_scan(change->now, dir, name))
		return keep_changed(change);
	os_unlock(dir, name);
	if (os_exchange(dir, restorer->temporary, dir, name) == 0)
		return dispose(restorer, change, dir);
	if (linkat(dir, restorer->temporary, dir, name, 0) == 0)
		return 0;
	/* Some file systems, such as NFS and FAT, have only this. */
	return is_unchanged_since_scan(change->now, dir, name)
		       ? renameat(dir, restorer->temporary, dir, name)
		       : keep_changed(change);
}

static int put_back(const struct restorer *restorer, struct file_change *change)
{
	const struct changes *changes = restorer->changes;
	const struct entry *before = change->before;
	AUTO_FREE char *path = locate(changes, before);
	AUTO_FREE char *parent = path_parent(path);
	AUTO_CLOSE int dir = make_dir(before->kind == ENTRY_DIR ? path : parent);
	struct content content;

	if (dir < 0 || before->kind == ENTRY_DIR)
		return dir < 0 ? -1 : 0;
	if (saved_content_open(changes, change, &content, IGNORE_ERROR) < 0)
		return -1;
	unlinkat(dir, restorer->temporary, 0);
	int result = write_temporary(changes, before, &content, dir, restorer->temporary);
	fd_close(&content.fd);
	result = result ? result : move_into_place(restorer, change, dir);
	int problem = errno;
	unlinkat(dir, restorer->temporary, 0);
	errno = problem;
	return result;
}

static void remove_temporary(const struct restorer *restorer, const char *dir)
{
	AUTO_FREE char *path = undo_locate(restorer->changes->undo, dir);
	AUTO_CLOSE int fd = os_open_exact(path, OS_READ_DIR);

	unlinkat(fd, restorer->temporary, 0);
}

static void write_all(struct restorer *restorer)
{
	struct changes *changes = restorer->changes;
	size_t count = changes->file_count;

	remove_temporary(restorer, "");
	SNAPSHOT_EACH(entry, &changes->now)
		if (changes->interrupted && entry->kind == ENTRY_DIR)
			remove_temporary(restorer, entry->path);
	for (size_t i = count; i-- > 0;) {
		if (is_restored(&changes->files[i]) && remove_one(restorer, &changes->files[i]) < 0)
			note_failure(restorer, &changes->files[i]);
		if (progress_is_due(&changes->undo->progress))
			notice("removing what the run added: %zu files to go", i);
	}
	/* In two rounds, since objects come before the refs and the index that name them. */
	for (size_t i = 0; i < 2 * count && restorer->code != ENOSPC; i++) {
		struct file_change *change = &changes->files[i % count];

		if (!is_restored(change) || !change->before ||
		    (change->before->role == ROLE_GIT_OBJECT) != (i < count))
			continue;
		if (put_back(restorer, change) < 0)
			note_failure(restorer, change);
		if (progress_is_due(&changes->undo->progress))
			notice("restoring: %zu files to go", count - i % count);
	}
	for (size_t i = 0; i < count && restorer->code != ENOSPC; i++) {
		const struct file_change *change = &changes->files[i];

		if (change->fate.kept && change->now && change->now->place == PLACE_ASIDE)
			aside_unlink(changes->undo->store, restorer->own.run, change->path);
	}
}

int restore(struct changes *changes, struct order *order, struct error *err)
{
	const struct save *save = changes->save;
	AUTO_FREE char *temporary = xasprintf(COPY_PREFIX "%llu", strtoull(save->run, NULL, 16));
	AUTO_FREE char *name = summary_name(save, changes->from);
	char run[RUN_ID_LEN + 1];
	struct restorer restorer = {
		changes,
		{ .run = run,
		  .command = "undo",
		  .undoes = save->run,
		  .undoes_after = save_newest(save)->number,
		  .time = time(NULL),
		  .changed = true },
		order_number(order),
		.temporary = temporary,
	};
	struct error problem;

	text_random_hex(run, sizeof(run));
	changes->undo->progress = progress_start();
	if (saved_content_gather(changes, is_restored, err) < 0)
		return -1;
	open_dirs(changes);
	if (restore_check_begin(changes, run, order, err) < 0 ||
	    save_replaced(&restorer, err) < 0) {
		close_dirs(changes, false);
		return -1;
	}
	write_all(&restorer);
	int result = restorer.code == ENOSPC ? error_set(err, "the disk is full") : 0;
	if (!result && changes->refs_through_git)
		result = restore_refs(changes, err);
	restore_check_end();
	if (result < 0)
		return error_hint(
			err, "nothing is lost; mend that, and go on with: projbox undo %s", name);
	close_dirs(changes, true);
	if (changes_scan_end(changes, &restorer.own.end, &problem) < 0 ||
	    save_write(&restorer.own, changes->undo, &problem) < 0)
		notice("warning: %s; to reverse this undo, name it: projbox undo %s", problem.text,
		       run);
	notice("restored%s; to reverse this: projbox undo %s", restorer.failures ? " the rest" : "",
	       run);
	if (!restorer.failures)
		return 0;
	error_set(err, "%zu file%s could not be restored", restorer.failures,
		  restorer.failures == 1 ? "" : "s");
	return error_hint(err, "mend that, and go on with: projbox undo %s", name);
}
