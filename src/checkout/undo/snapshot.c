#include "checkout/undo/snapshot.h"

#include <stdlib.h>
#include <string.h>
#include <zlib.h>

#include "base/cursor.h"

/* A chunk ends after a path whose checksum this divides, so an insertion changes only one. */
#define CHUNK_ENTRIES 256

void snapshot_release(struct snapshot *snapshot)
{
	SNAPSHOT_EACH(entry, snapshot)
		free(entry->path);
	free(snapshot->entries);
	*snapshot = (struct snapshot){ 0 };
}

const struct entry *snapshot_find(const struct snapshot *snapshot, const char *path)
{
	return snapshot ? mem_find(snapshot->entries, snapshot->len, sizeof(struct entry), path)
			: NULL;
}

const struct entry *snapshot_above(const struct snapshot *snapshot, const char *path)
{
	AUTO_FREE char *dir = xstrdup(path);

	for (char *slash; (slash = strrchr(dir, '/'));) {
		*slash = '\0';
		const struct entry *entry = snapshot_find(snapshot, dir);
		if (entry)
			return entry;
	}
	return NULL;
}

void snapshot_add(struct snapshot *snapshot, const struct entry *entry)
{
	struct entry *copy = ARRAY_PUSH(snapshot->entries, snapshot->len);

	*copy = *entry;
	copy->path = xstrdup(entry->path);
}

static size_t seek(const struct snapshot *snapshot, const char *path)
{
	return mem_seek(snapshot->entries, snapshot->len, sizeof(struct entry), path, strcmp);
}

static bool is_stored_alike(const struct entry *a, const struct entry *b)
{
	return a->kind == b->kind && a->role == b->role && a->place == b->place &&
	       a->omission == b->omission && a->flags == b->flags && a->mode == b->mode &&
	       a->git_len == b->git_len && a->size == b->size && a->stamp == b->stamp &&
	       a->base == b->base && id_equal(&a->id, &b->id);
}

void snapshot_diff(struct snapshot *delta, const struct snapshot *from, const struct snapshot *to)
{
	for (size_t i = 0, k = 0; i < from->len || k < to->len;) {
		int order = i == from->len ? 1
			    : k == to->len ? -1
					   : strcmp(from->entries[i].path, to->entries[k].path);
		const struct entry *above =
			order < 0 ? snapshot_above(to, from->entries[i].path) : NULL;

		if (above && above->is_skipped) {
			AUTO_FREE char *past = xasprintf("%s%c", above->path, '/' + 1);
			size_t next = seek(from, past);

			i = next > i ? next : i + 1;
			continue;
		}
		if (order < 0)
			snapshot_add(delta, &(struct entry){ .path = from->entries[i].path,
							     .role = from->entries[i].role });
		else if (order > 0 || !is_stored_alike(&from->entries[i], &to->entries[k]))
			snapshot_add(delta, &to->entries[k]);
		i += order <= 0;
		k += order >= 0;
	}
}

/* It works in place, since a tool call waits for it and the snapshot may be large. */
void snapshot_apply(struct snapshot *snapshot, const struct snapshot *delta, bool is_delta)
{
	struct snapshot added = { 0 };
	bool removes = false;

	SNAPSHOT_EACH(entry, delta) {
		struct entry *old = (struct entry *)snapshot_find(snapshot, entry->path);
		char *path = old ? old->path : NULL;

		if (old) {
			*old = *entry;
			old->path = path;
			removes |= entry->kind == ENTRY_GONE && !is_delta;
		} else if (entry->kind != ENTRY_GONE || is_delta) {
			snapshot_add(&added, entry);
		}
	}
	size_t kept = removes ? 0 : snapshot->len;
	for (size_t i = kept; i < snapshot->len; i++)
		if (snapshot->entries[i].kind == ENTRY_GONE)
			free(snapshot->entries[i].path);
		else
			snapshot->entries[kept++] = snapshot->entries[i];
	for (snapshot->len = kept; snapshot->len < kept + added.len;)
		(void)ARRAY_PUSH(snapshot->entries, snapshot->len);
	for (size_t i = added.len; i-- > 0;) {
		size_t at =
			seek(&(struct snapshot){ snapshot->entries, kept }, added.entries[i].path);

		memmove(&snapshot->entries[at + i + 1], &snapshot->entries[at],
			(kept - at) * sizeof(struct entry));
		snapshot->entries[at + i] = added.entries[i];
		kept = at;
	}
	free(added.entries);
}

static void add_number(struct buf *out, uint64_t number, size_t len)
{
	char *bytes = buf_reserve(out, len);

	for (size_t i = len; i-- > 0; number >>= 8)
		bytes[i] = (char)(number & 0xff);
	buf_resize(out, out->len + len);
}

static void encode(struct buf *chunk, const struct entry *entry, const char *previous,
		   size_t id_len)
{
	const uint8_t bytes[] = { entry->kind, entry->role, entry->place, entry->omission,
				  entry->flags };
	size_t shared = 0, len = strlen(entry->path);

	while (previous[shared] && previous[shared] == entry->path[shared])
		shared++;
	add_number(chunk, shared, 2);
	add_number(chunk, len - shared, 2);
	buf_add(chunk, entry->path + shared, len - shared);
	buf_add(chunk, bytes, sizeof(bytes));
	add_number(chunk, entry->mode, 2);
	add_number(chunk, entry->git_len, 2);
	add_number(chunk, entry->size, 8);
	add_number(chunk, entry->stamp, 8);
	add_number(chunk, entry->base, 8);
	buf_add(chunk, entry->id.bytes, id_len);
}

static struct id read_id(struct cursor *in, size_t id_len)
{
	const char *bytes = cursor_take(in, id_len);

	return bytes ? id_from_bytes(bytes, id_len) : (struct id){ 0 };
}

/* Its numbers index tables, and the reader that stored it may have been hijacked. */
static bool is_sound(const struct entry *entry, size_t path_len)
{
	return path_len && entry->git_len <= path_len && entry->omission <= OMIT_CHANGING &&
	       entry->kind <= ENTRY_LINK && entry->role >= ROLE_CLEAN;
}

static bool decode(struct snapshot *snapshot, const struct buf *chunk, size_t id_len)
{
	struct cursor in = { .at = chunk->data, .left = chunk->len };
	AUTO_BUF struct buf path = { 0 };

	while (in.left) {
		struct entry entry = { 0 };
		uint64_t shared = cursor_number(&in, 2);

		cursor_name(&in, &path, shared, cursor_number(&in, 2));
		entry.kind = (uint8_t)cursor_number(&in, 1);
		entry.role = (uint8_t)cursor_number(&in, 1);
		entry.place = (uint8_t)cursor_number(&in, 1);
		entry.omission = (uint8_t)cursor_number(&in, 1);
		entry.flags = (uint8_t)cursor_number(&in, 1);
		entry.mode = (uint16_t)cursor_number(&in, 2);
		entry.git_len = (uint16_t)cursor_number(&in, 2);
		entry.size = cursor_number(&in, 8);
		entry.stamp = cursor_number(&in, 8);
		entry.base = cursor_number(&in, 8);
		entry.id = read_id(&in, id_len);
		if (in.failed || !is_sound(&entry, path.len))
			return false;
		entry.path = path.data;
		snapshot_add(snapshot, &entry);
	}
	return true;
}

int snapshot_store(const struct snapshot *snapshot, struct store *store, struct id *id,
		   struct error *err)
{
	AUTO_BUF struct buf list = { 0 }, chunk = { 0 };

	for (size_t i = 0; i < snapshot->len; i++) {
		const struct entry *entry = &snapshot->entries[i];

		encode(&chunk, entry, chunk.len ? entry[-1].path : "", store->id_len);
		if (i + 1 < snapshot->len &&
		    crc32(0, (const Bytef *)entry->path, (uInt)strlen(entry->path)) % CHUNK_ENTRIES)
			continue;
		if (store_add_bytes(store, &chunk, id, err) < 0)
			return -1;
		buf_add(&list, id->bytes, store->id_len);
		buf_resize(&chunk, 0);
	}
	return store_add_bytes(store, &list, id, err);
}

static int load_chunk(struct snapshot *snapshot, const struct store *store, const struct id *id,
		      struct error *err)
{
	AUTO_BUF struct buf chunk = { 0 };

	if (store_load(store, id, &chunk, err) < 0)
		return -1;
	return decode(snapshot, &chunk, id->len) ? 0 : store_blob_damaged(store, id, err);
}

int snapshot_load_delta(struct snapshot *delta, const struct store *store, const struct id *id,
			struct error *err)
{
	AUTO_BUF struct buf list = { 0 };

	if (store_load(store, id, &list, err) < 0)
		return -1;
	for (struct cursor in = { .at = list.data, .left = list.len }; in.left && !in.failed;) {
		struct id chunk = read_id(&in, id->len);

		if (load_chunk(delta, store, &chunk, err) < 0)
			return -1;
	}
	return 0;
}

int snapshot_load(struct snapshot *snapshot, const struct store *store, const struct id *id,
		  struct error *err)
{
	if (snapshot_load_delta(snapshot, store, id, err) < 0)
		return -1;
	SNAPSHOT_EACH(entry, snapshot)
		if (entry->kind == ENTRY_GONE)
			return store_blob_damaged(store, id, err);
	return 0;
}

uint64_t snapshot_mark(const struct store *store, const struct id *id, json_t *marks,
		       struct snapshot *bulky)
{
	AUTO_BUF struct buf list = { 0 };
	uint64_t bytes = store_mark(store, id, marks);

	if (store_load(store, id, &list, IGNORE_ERROR) < 0)
		return bytes;
	for (struct cursor in = { .at = list.data, .left = list.len }; in.left && !in.failed;) {
		AUTO_SNAPSHOT struct snapshot part = { 0 };
		struct id chunk = read_id(&in, id->len);

		if (json_object_get(marks, id_format(&chunk).hex))
			continue;
		bytes += store_mark(store, &chunk, marks);
		load_chunk(&part, store, &chunk, IGNORE_ERROR);
		SNAPSHOT_EACH(entry, &part)
			if (entry->place == PLACE_STORE && entry_is_bulky(entry))
				snapshot_add(bulky, entry);
			else if (entry->place == PLACE_STORE)
				bytes += store_mark(store, &entry->id, marks);
	}
	return bytes;
}
