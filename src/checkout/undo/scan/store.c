/* The step of a scan at a launch: saves the content that git does not have. */
#include "checkout/undo/scan_steps.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "base/os.h"
#include "plan/packs.h"

static bool changed_after_start(const struct tree_scan *scan, const struct stat *st)
{
	int64_t started_ns = *scan->launch->started_ns;

	return started_ns && os_ctime_ns(st) >= started_ns;
}

/* Large files get only part of the space, so that they cannot crowd out the user's edits. */
static bool fits(const struct tree_scan *scan, uint64_t size)
{
	uint64_t room = scan->launch->size;

	return scan->stored_bytes + size <= (size > MIB ? room / 4 * 3 : room);
}

/* Large content counts once, since Git LFS has each file twice. */
static bool take_space(struct tree_scan *scan, const struct entry *entry)
{
	struct id_text id = id_format(&entry->id);

	if (entry->size > MIB && json_object_get(scan->counted, id.hex))
		return true;
	if (!fits(scan, entry->size))
		return false;
	if (entry->size > MIB)
		json_object_set_new_nocheck(scan->counted, id.hex, json_true());
	scan->stored_bytes += entry->size;
	return true;
}

static bool read_content(struct tree_scan *scan, struct scan_item *item, const struct walk *walk,
			 unsigned how)
{
	struct entry *entry = &item->entry;
	int result = entry_read(entry, walk->dir, walk->name, &item->st, how, scan->undo->store,
				scan->err);

	scan->failed |= result == CONTENT_UNWRITABLE;
	if (result < 0)
		entry->omission = OMIT_UNREADABLE;
	if (changed_after_start(scan, &item->st))
		entry->omission = OMIT_LATE;
	return !entry->omission;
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
}

void scan_store(struct tree_scan *scan, struct scan_item *item, const struct walk *walk)
{
	struct entry *entry = &item->entry;
	bool is_guarded = entry->flags & ENTRY_GUARDED;
	bool is_pack = entry->role == ROLE_GIT_OBJECT && packs_is_large(walk->name, &item->st);
	bool is_stored = item->cached && item->cached->place == PLACE_STORE &&
			 store_has(scan->undo->store, &entry->id, entry->size);

	if (is_pack && is_stored && item->st.st_nlink > 1) {
		entry->place = PLACE_STORE;
		return;
	}
	if (is_pack && is_guarded && scan->launch->alone && link_pack(scan, item))
		return;
	if (item->inherited.is_obeyed && !scan->launch->alone && !is_guarded && !is_stored)
		entry->omission = OMIT_UNCHECKED;
	else if (changed_after_start(scan, &item->st))
		entry->omission = OMIT_LATE;
	else if (!item->cached && !fits(scan, item->tracked ? 0 : entry->size))
		entry->omission = OMIT_OVER_SIZE;
	if (entry->omission || (!item->cached && !read_content(scan, item, walk, 0)))
		return;
	classify_content(item);
	if (entry->place == PLACE_GIT)
		return;
	if (!scan->launch->alone && !is_guarded &&
	    (!is_stored || (item->cached->flags & ENTRY_UNCHECKED)))
		entry->flags |= ENTRY_UNCHECKED;
	if (!take_space(scan, entry))
		entry->omission = OMIT_OVER_SIZE;
	else if (is_stored || store_has(scan->undo->store, &entry->id, entry->size))
		entry->place = PLACE_STORE;
	else
		read_content(scan, item, walk, READ_STORE);
}
