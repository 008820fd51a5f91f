/* The step of a scan for a checkpoint: saves the content that git does not have. */
#include "checkout/undo/scan_steps.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/os.h"
#include "base/path.h"
#include "plan/packs.h"

/* A file that keeps changing, such as a log, is copied at about this rate by timed checkpoints. */
#define TIMED_BYTES_PER_SECOND (100 * KIB)
/* A new version of a larger one is copied only once it has been left alone for a while. */
#define COSTLY_BYTES (32 * MIB)
#define QUIET_NS (30 * SECOND_NS)

/* Room goes first to what exists nowhere else. */
enum claim {
	CLAIM_FIRST, /* edits, small new files and the repository */
	CLAIM_LARGE,
	CLAIM_IGNORED,
	CLAIM_COPY, /* what a filter made of a committed file, and Git LFS's objects */
};

struct deferred {
	enum claim claim;
	uint64_t space;
	size_t position;
};

static enum claim claim_of(const struct undo *undo, const struct entry *entry)
{
	if (entry->role == ROLE_CLEAN || entry_is_lfs_object(entry))
		return CLAIM_COPY;
	if (entry->role == ROLE_IGNORED && !undo_is_precious(undo, entry->path))
		return CLAIM_IGNORED;
	return entry_is_bulky(entry) ? CLAIM_LARGE : CLAIM_FIRST;
}

/* Part of the room is held back for the edits that are still to come. */
static bool fits(const struct tree_scan *scan, uint64_t space, enum claim claim)
{
	bool is_lesser = claim >= CLAIM_IGNORED;
	uint64_t eighths = is_lesser ? 7 : 8;

	if (space > MIB && (is_lesser || !scan_is_mid_run(scan)))
		eighths = 6;
	return scan->saving->stored_bytes + space <= scan->saving->size / 8 * eighths;
}

/* With a `dir` of -1, the entry is opened by its path. */
static bool read_content(struct tree_scan *scan, struct entry *entry, int dir, unsigned how)
{
	AUTO_FREE char *path = dir < 0 ? undo_locate(scan->undo, entry->path) : NULL;
	AUTO_CLOSE int parent = path ? dir_open_parent(path) : -1;
	struct stat st = { .st_mode = entry->mode };
	int result = entry_read(entry, path ? parent : dir, path_base(entry->path), &st,
				how | (scan->saving->kind == CHECKPOINT_END ? READ_UNLOCK : 0),
				scan->undo->store, scan->err);

	scan->failed |= result == CONTENT_UNWRITABLE;
	if (result < 0)
		entry->omission = OMIT_UNREADABLE;
	else if (entry->kind == ENTRY_FILE && scan_is_racy(scan, &st))
		entry->flags |= ENTRY_RACY;
	return result == 0;
}

/* Large content counts once, since Git LFS has each file twice. */
static bool is_counted(const struct tree_scan *scan, const struct entry *entry)
{
	return entry->size > MIB && id_is_set(&entry->id) &&
	       json_object_get(scan->counted, id_format(&entry->id).hex);
}

static void keep_content(struct tree_scan *scan, struct entry *entry, int dir, enum claim claim,
			 uint64_t space)
{
	bool is_stored =
		id_is_set(&entry->id) && store_has(scan->undo->store, &entry->id, entry->size);
	bool is_free = is_stored && (scan_is_mid_run(scan) || is_counted(scan, entry));

	if (!is_free && !fits(scan, space, claim))
		entry->omission = OMIT_OVER_SIZE;
	if (entry->omission || (!is_stored && !read_content(scan, entry, dir, READ_STORE))) {
		entry->id = (struct id){ 0 };
		return;
	}
	entry->place = PLACE_STORE;
	if (!is_free && !is_counted(scan, entry))
		scan->saving->stored_bytes += space;
	if (entry->size > MIB && !scan_is_mid_run(scan))
		json_object_set_new_nocheck(scan->counted, id_format(&entry->id).hex, json_true());
}

static int by_claim(const void *left, const void *right)
{
	const struct deferred *a = left, *b = right;

	if (a->claim != b->claim)
		return (int)a->claim - (int)b->claim;
	return (a->space > b->space) - (a->space < b->space);
}

void scan_store_deferred(struct tree_scan *scan)
{
	if (scan->deferred_count)
		qsort(scan->deferred, scan->deferred_count, sizeof(*scan->deferred), by_claim);
	for (size_t i = 0; i < scan->deferred_count && !scan->failed; i++)
		keep_content(scan, &scan->snapshot->entries[scan->deferred[i].position], -1,
			     scan->deferred[i].claim, scan->deferred[i].space);
	scan->deferred_count = 0;
}

/* The name of a linked pack among the blobs, until its id is known. The caller frees it. */
static char *pack_name(size_t position)
{
	return xasprintf("tmp-%d-%zu", (int)getpid(), position);
}

/* The sandbox cannot change the pack, so reading it can wait until all else is saved. */
static bool link_pack(struct tree_scan *scan, struct scan_item *item)
{
	AUTO_FREE char *path = undo_locate(scan->undo, item->entry.path);
	AUTO_FREE char *name = pack_name(scan->snapshot->len);
	struct store *store = scan->undo->store;
	struct stat st;

	if (!store_link_in(store, path, name) ||
	    fstatat(store->blobs, name, &st, AT_SYMLINK_NOFOLLOW) < 0 ||
	    st.st_ino != item->st.st_ino) {
		unlinkat(store->blobs, name, 0);
		return false;
	}
	item->st = st;
	entry_set_status(&item->entry, &st);
	*ARRAY_PUSH(scan->linked_packs, scan->linked_count) = scan->snapshot->len;
	return true;
}

void scan_store_finish(struct tree_scan *scan)
{
	struct store *store = scan->undo->store;

	for (size_t i = 0; i < scan->linked_count; i++) {
		struct entry *entry = &scan->snapshot->entries[scan->linked_packs[i]];
		AUTO_FREE char *name = pack_name(scan->linked_packs[i]);
		struct stat st;

		if (!entry_read(entry, store->blobs, name, &st, 0, store, scan->err) &&
		    (store_has(store, &entry->id, entry->size) ||
		     !renameat(store->blobs, name, store->blobs, id_format(&entry->id).hex))) {
			entry->place = PLACE_STORE;
		} else {
			entry->id = (struct id){ 0 };
			entry->omission = OMIT_UNREADABLE;
		}
		unlinkat(store->blobs, name, 0);
	}
	scan->linked_count = 0;
}

/* Whether the checkpoint does without a file's new content. */
static bool is_put_off(struct tree_scan *scan, struct scan_item *item)
{
	struct entry *entry = &item->entry;
	const struct entry *before = item->before;
	enum checkpoint_kind kind = scan->saving->kind;

	if (!before || item->cached || before->kind != ENTRY_FILE || entry->kind != ENTRY_FILE)
		return false;
	if (before->omission == OMIT_OVER_SIZE && before->stamp == entry->stamp) {
		entry->omission = OMIT_OVER_SIZE;
		return true;
	}
	if (kind == CHECKPOINT_END || (entry_is_in_git_dir(entry) && entry->role != ROLE_GIT_INDEX))
		return false;
	uint64_t age = (uint64_t)llabs(scan->began_ns / SECOND_NS - before->mtime_ns / SECOND_NS);
	bool is_early = kind == CHECKPOINT_TIMED && entry_is_bulky(entry) &&
			age < entry->size / TIMED_BYTES_PER_SECOND;
	/* Even `git status` rewrites the index. */
	if (is_early ||
	    (entry->role == ROLE_GIT_INDEX && entry->base && entry_same(before, entry))) {
		char *path = entry->path;

		*entry = *before;
		entry->path = path;
		entry->seen = 0;
		item->cached = before;
	} else if (entry_is_bulky(entry) && entry->size > COSTLY_BYTES &&
		   before->stamp != entry->stamp &&
		   file_changed_since(&item->st, scan->began_ns - QUIET_NS)) {
		entry->omission = OMIT_CHANGING;
	} else {
		return false;
	}
	tree_watch_mark(&scan->saving->watch, entry->path);
	return true;
}

/* Whether a sandbox may have written the file, with no guard's check since. */
static bool is_unchecked(const struct tree_scan *scan, const struct scan_item *item)
{
	const struct entry *entry = &item->entry, *before = item->before, *cached = item->cached;

	if (scan_is_mid_run(scan))
		return !before || (before->flags & ENTRY_UNCHECKED) || !entry_same(before, entry);
	return !scan->saving->alone && !(entry->flags & ENTRY_GUARDED) &&
	       (!cached || cached->place != PLACE_STORE || (cached->flags & ENTRY_UNCHECKED));
}

void scan_store(struct tree_scan *scan, struct scan_item *item, const struct walk *walk)
{
	struct entry *entry = &item->entry;
	bool is_launch = !scan_is_mid_run(scan);
	bool is_pack = entry->role == ROLE_GIT_OBJECT && packs_is_large(walk->name, &item->st);

	if (is_pack && item->st.st_nlink > 1 && item->cached &&
	    store_has(scan->undo->store, &entry->id, entry->size)) {
		entry->place = PLACE_STORE;
		return;
	}
	if (is_pack && is_launch && (entry->flags & ENTRY_GUARDED) && scan->saving->alone &&
	    link_pack(scan, item))
		return;
	if (is_launch && item->inherited.is_obeyed && is_unchecked(scan, item))
		entry->omission = OMIT_UNCHECKED;
	/* A large file that git cannot have is read once, as it is copied. */
	if (entry->omission || is_put_off(scan, item) ||
	    (!item->cached && (item->tracked || entry->size <= MIB) &&
	     !read_content(scan, entry, walk->dir, 0)))
		return;
	classify_content(item);
	if (is_unchecked(scan, item) && !(is_launch && entry->place == PLACE_GIT))
		entry->flags |= ENTRY_UNCHECKED;
	if (entry->place == PLACE_GIT)
		return;
	enum claim claim = claim_of(scan->undo, entry);
	if (claim == CLAIM_FIRST)
		keep_content(scan, entry, walk->dir, claim, store_space_of(&item->st));
	else
		*ARRAY_PUSH(scan->deferred, scan->deferred_count) =
			(struct deferred){ claim, store_space_of(&item->st), scan->snapshot->len };
}
