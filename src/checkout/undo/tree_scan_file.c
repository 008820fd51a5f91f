#include "checkout/undo/tree_scan_file.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <zlib.h>

#include "base/os.h"
#include "base/path.h"
#include "checkout/undo/capture.h"
#include "plan/packs.h"

#define ALL_IGNORED_BYTES (128 * MIB)
#define ALL_IGNORED_FILES 20000

/* A scan that only compares goes by the stamp of a larger file, unless it could be unchanged. */
#define WORTH_HASHING (16 * MIB)

#define SECOND_NS ((int64_t)1000000000)

bool tree_scan_is_precious(const char *path)
{
	static const char *const patterns[] = { ".env*",     "*.env",	"*.local", "*.local.*",
						"*.pem",     "*.key",	"*.db",	   "*.sqlite*",
						"*.tfstate", "*.tfvars" };

	for (size_t i = 0; i < ARRAY_LEN(patterns); i++)
		if (fnmatch(patterns[i], path_base(path), 0) == 0)
			return true;
	return false;
}

/* Whether the command had started when the file last changed. */
static bool tree_scan_is_late(const struct tree_scan *scan, const struct stat *st)
{
	int64_t started_ns = scan->launch ? *scan->launch->started_ns : 0;

	return started_ns && os_ctime_ns(st) >= started_ns;
}

bool tree_scan_admit_ignored(struct tree_scan *scan, size_t files, uint64_t bytes)
{
	if (scan->launch && (scan->ignored_files + files > ALL_IGNORED_FILES ||
			     scan->ignored_bytes + bytes > ALL_IGNORED_BYTES))
		return false;
	scan->ignored_files += files;
	scan->ignored_bytes += bytes;
	return true;
}

uint64_t tree_scan_digest_index(const struct index *index)
{
	uLong names = 0, ids = 0;

	for (size_t i = 0; i < index->len; i++) {
		const struct index_entry *entry = &index->entries[i];

		names = crc32(names ^ entry->flags, (const Bytef *)entry->name,
			      (uInt)strlen(entry->name) + 1);
		ids = crc32(ids ^ entry->mode, (const Bytef *)entry->id, (uInt)index->id_len);
	}
	return ((uint64_t)names << 32 | ids) | 1;
}

static void note_index(struct tree_scan *scan, struct entry *entry, const struct entry *cached)
{
	AUTO_INDEX struct index index = { .id_len = scan->save->id_len };
	AUTO_FREE char *file = save_locate(scan->save, entry->path);
	AUTO_FREE char *git_dir = path_parent(file);
	struct error ignored;

	if (cached)
		entry->base = cached->base;
	else if (index_read(&index, git_dir, &ignored) == 0)
		entry->base = tree_scan_digest_index(&index);
	json_object_set_new_nocheck(scan->indexes, file, json_integer((json_int_t)entry->base));
}

/* With a filter or other line endings, a clean file has other bytes than git has for it. */
static void compare_with_index(struct entry *entry, const struct scan_context *context)
{
	const struct index_entry *tracked = context->tracked;
	bool in_git = !memcmp(tracked->id, entry->id.bytes, context->index->id_len);

	memcpy(&entry->base, tracked->id, sizeof(entry->base));
	entry->role = in_git || (tracked->size == (uint32_t)entry->size &&
				 tracked->mtime_ns == entry->mtime_ns)
			      ? ROLE_CLEAN
			      : ROLE_MODIFIED;
	/* The index may list an empty file, as after `git add -N`, with no object behind it. */
	if (in_git && context->index_is_saved && entry->size)
		entry->place = PLACE_GIT;
}

/* Large files get only part of the space, so that they cannot crowd out the user's edits. */
static bool fits(const struct tree_scan *scan, uint64_t size)
{
	uint64_t room = scan->launch->size;

	return scan->stored_bytes + size <= (size > MIB ? room / 4 * 3 : room);
}

/* Git LFS has each file twice. */
static bool take_space(struct tree_scan *scan, const struct entry *entry)
{
	struct id_text id = id_format(&entry->id, scan->save->id_len);

	if (entry->size > MIB && json_object_get(scan->counted, id.hex))
		return true;
	if (!fits(scan, entry->size))
		return false;
	if (entry->size > MIB)
		json_object_set_new_nocheck(scan->counted, id.hex, json_true());
	scan->stored_bytes += entry->size;
	return true;
}

static bool read_content(struct tree_scan *scan, struct entry *entry, int dir, const char *name,
			 struct stat *st, bool keep)
{
	int result = capture(entry, dir, name, st, keep, !scan->launch, scan->store, &scan->err);

	scan->failed |= result == CONTENT_UNWRITABLE;
	if (result < 0)
		entry->omission = OMIT_UNREADABLE;
	if (tree_scan_is_late(scan, st))
		entry->omission = OMIT_LATE;
	return !entry->omission;
}

/* The sandbox cannot change the pack, so reading it can wait until all else is saved. */
static bool link_pack(struct tree_scan *scan, struct entry *entry, int dir, const char *name,
		      struct stat *st)
{
	const char *scratch = store_scratch(scan->store, &scan->err);
	AUTO_FREE char *link =
		scratch ? xasprintf("%s/%zu", scratch, (size_t)(entry - scan->snapshot->entries))
			: NULL;

	if (!link || linkat(dir, name, AT_FDCWD, link, 0) < 0 || lstat(link, st) < 0)
		return false;
	capture_stat(entry, st);
	strv_take(&scan->pending_links, mem_take(&link));
	return true;
}

void tree_scan_settle_links(struct tree_scan *scan)
{
	STRV_EACH(link, &scan->pending_links) {
		struct entry *entry = &scan->snapshot->entries[strtoul(path_base(link), NULL, 10)];
		struct stat st;

		if (capture(entry, AT_FDCWD, link, &st, false, false, scan->store, &scan->err) ==
			    0 &&
		    (store_has(scan->store, &entry->id, entry->size) ||
		     store_link_in(scan->store, link, &entry->id)))
			entry->place = PLACE_STORE;
		else
			entry->omission = OMIT_UNREADABLE;
	}
}

static void tree_scan_to_save(struct tree_scan *scan, struct entry *entry,
			      const struct scan_context *context, int dir, const char *name,
			      struct stat *st, bool was_stored)
{
	bool is_guarded = entry->flags & ENTRY_GUARDED;
	bool is_pack = entry->role == ROLE_GIT_OBJECT && packs_is_large(name, st);
	bool is_stored = was_stored && store_has(scan->store, &entry->id, entry->size);

	if (is_pack && is_stored && st->st_nlink > 1) {
		entry->place = PLACE_STORE;
		return;
	}
	if (is_pack && is_guarded && scan->launch->alone && link_pack(scan, entry, dir, name, st))
		return;
	if (context->obeyed && !scan->launch->alone && !is_guarded && !is_stored)
		entry->omission = OMIT_UNCHECKED;
	else if (tree_scan_is_late(scan, st))
		entry->omission = OMIT_LATE;
	else if (!id_is_set(&entry->id) && !fits(scan, context->tracked ? 0 : entry->size))
		entry->omission = OMIT_OVER_SIZE;
	if (entry->omission ||
	    (!id_is_set(&entry->id) && !read_content(scan, entry, dir, name, st, false)))
		return;
	if (context->tracked)
		compare_with_index(entry, context);
	if (entry->place == PLACE_GIT)
		return;
	if (!take_space(scan, entry))
		entry->omission = OMIT_OVER_SIZE;
	else if (is_stored || store_has(scan->store, &entry->id, entry->size))
		entry->place = PLACE_STORE;
	else
		read_content(scan, entry, dir, name, st, true);
}

static void tree_scan_to_compare(struct tree_scan *scan, struct entry *entry,
				 const struct scan_context *context, int dir, const char *name,
				 struct stat *st, bool was_stored)
{
	bool keep = scan->keeps_refs && !was_stored && entry->size <= WORTH_HASHING * 16 &&
		    (entry->role == ROLE_GIT_REFS || entry->role == ROLE_GIT_HEAD);
	bool hash = !id_is_set(&entry->id);

	if (hash && entry->size > WORTH_HASHING)
		hash = context->known && context->known->size == entry->size;
	if (was_stored)
		entry->place = PLACE_STORE;
	if ((keep || hash) && !read_content(scan, entry, dir, name, st, keep))
		return;
	if (context->tracked)
		compare_with_index(entry, context);
}

void tree_scan_file(struct tree_scan *scan, struct entry *entry, const struct scan_context *context,
		    int dir, const char *name, struct stat *st)
{
	const struct entry *cached = scan->cache == scan->known
					     ? context->known
					     : snapshot_find(scan->cache, entry->path);

	if (cached && (cached->stamp != entry->stamp || cached->kind != entry->kind ||
		       (cached->flags & ENTRY_RACY) || !id_is_set(&cached->id)))
		cached = NULL;
	if (cached)
		entry->id = cached->id;
	if (entry->role == ROLE_GIT_INDEX)
		note_index(scan, entry, cached);
	(scan->launch ? tree_scan_to_save : tree_scan_to_compare)(
		scan, entry, context, dir, name, st, cached && cached->place == PLACE_STORE);
	if (entry->omission) {
		entry->id = (struct id){ 0 };
		entry->place = PLACE_NOWHERE;
	}
	/* Some file systems tick every two seconds. Only a stamp that is odd has a time in it. */
	int64_t changed_ns = os_ctime_ns(st), tick_ns = changed_ns % SECOND_NS ? 0 : 2 * SECOND_NS;
	if (!cached && (entry->stamp & 1) && changed_ns + tick_ns >= scan->began_ns)
		entry->flags |= ENTRY_RACY;
}
