/* The format is described in gitformat-index(5). Like git, we do not verify the checksum. */

#include "checkout/git/index.h"

#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/cursor.h"
#include "base/file.h"
#include "base/os.h"
#include "base/path.h"
#include "base/text.h"
#include "checkout/parent.h"

/* It bounds a file, and also its names once they are expanded. */
#define INDEX_MAX_BYTES (256 * MIB)
#define FLAG_EXTENDED 0x4000
#define FLAG_NAME_LEN 0x0fff

/* Offsets in an entry. */
enum { AT_SECONDS = 8, AT_NANOSECONDS = 12, AT_MODE = 24, AT_SIZE = 36, AT_ID = 40 };

/* Reading a large index whole costs more in page faults than it takes to parse it. */
#define CHUNK_BYTES (128 * KIB)
#define ENTRY_MAX_BYTES (CURSOR_NAME_MAX + KIB)

/* An open index file, and the part of it that is in memory. */
struct source {
	int fd;
	size_t size, unread; /* when it was opened, and what is left of that */
	struct buf bytes;
	struct cursor in;
};

#define AUTO_SOURCE AUTO(source_release)

static void source_release(struct source *source)
{
	fd_close(&source->fd);
	buf_release(&source->bytes);
}

static int source_open(struct source *source, const char *path, struct error *err)
{
	struct stat st;

	source->fd = os_open_exact(path, OS_READ_FILE);
	if (source->fd < 0 && (errno == EACCES || errno == EPERM))
		source->fd = parent_open_index(path);
	if (source->fd < 0 || fstat(source->fd, &st) < 0)
		return error_errno(err, "cannot read %s", path);
	if (!S_ISREG(st.st_mode))
		return error_set(err, "%s is not a regular file", path);
	if ((uint64_t)st.st_size > INDEX_MAX_BYTES)
		return error_set(err, "%s is over the limit of %zu MiB", path,
				 INDEX_MAX_BYTES / MIB);
	source->size = source->unread = (size_t)st.st_size;
	source->in.at = "";
	return 0;
}

/* Gives the cursor at least that many bytes, or all that are left. Earlier pointers go stale. */
static void source_fill(struct source *source, size_t wanted)
{
	struct buf *bytes = &source->bytes;
	struct cursor *in = &source->in;

	while (in->left < wanted && source->unread && !in->failed) {
		size_t room = source->unread < CHUNK_BYTES ? source->unread : CHUNK_BYTES;

		if (bytes->len > in->left)
			buf_drop(bytes, bytes->len - in->left);
		ssize_t len = read(source->fd, buf_reserve(bytes, room), room);
		size_t got = len > 0 ? (size_t)len : 0;
		buf_resize(bytes, bytes->len + got);
		source->unread -= got;
		*in = (struct cursor){ .at = bytes->data, .left = bytes->len, .failed = !got };
	}
}

static uint32_t number_at(const char *bytes)
{
	uint32_t number;

	memcpy(&number, bytes, sizeof(number));
	return ntohl(number);
}

static void read_entry(struct index *index, struct source *source, uint64_t version,
		       struct buf *name)
{
	struct cursor *in = &source->in;
	size_t offset = source->size - source->unread - in->left;
	const char *start = cursor_take(in, AT_ID + index->id_len);
	uint64_t flags = cursor_number(in, 2);

	if (flags & FLAG_EXTENDED)
		flags |= cursor_number(in, 2) << 16;
	uint64_t keep = version == 4 ? name->len - cursor_varint(in) : 0;
	cursor_name(in, name, keep, strnlen(in->at, in->left));
	cursor_take(in, version == 4 || in->failed ? 1 : 8 - (size_t)(in->at - start) % 8);
	/* The nameless entries of a split index count by their position. */
	if (in->failed ||
	    (index->wants && name->len && !index->wants(index->context, name->data, name->len)))
		return;
	if (index->wants_only_gitlinks && name->len &&
	    !index_is_gitlink(number_at(start + AT_MODE)))
		return;
	struct index_entry *entry = ARRAY_PUSH(index->entries, index->len);
	entry->name = xstrdup(buf_str(name));
	entry->flags = (uint32_t)flags & ~(uint32_t)(FLAG_EXTENDED | FLAG_NAME_LEN);
	memcpy(entry->id, start + AT_ID, index->id_len);
	entry->mtime_ns =
		number_at(start + AT_SECONDS) * SECOND_NS + number_at(start + AT_NANOSECONDS);
	entry->offset = offset;
	entry->mode = number_at(start + AT_MODE);
	entry->size = number_at(start + AT_SIZE);
}

/* Reads one file. `link` gets the extension that makes it a split index, if it has that. */
static bool parse_file(struct index *index, struct cursor *link, struct source *source)
{
	struct cursor *in = &source->in;
	AUTO_BUF struct buf name = { 0 };
	size_t expanded = 0;

	source_fill(source, ENTRY_MAX_BYTES);
	const char *magic = cursor_take(in, 4);
	uint64_t version = cursor_number(in, 4), count = cursor_number(in, 4);
	if (in->failed || memcmp(magic, "DIRC", 4) != 0 || version < 2 || version > 4)
		return false;
	for (; count && !in->failed; count--) {
		source_fill(source, ENTRY_MAX_BYTES);
		read_entry(index, source, version, &name);
		if ((expanded += name.len) > INDEX_MAX_BYTES)
			return false;
	}
	source_fill(source, SIZE_MAX);
	while (in->left > index->id_len) {
		const char *signature = cursor_take(in, 4);
		uint64_t len = cursor_number(in, 4);
		const char *content = cursor_take(in, len);

		if (!content)
			return false;
		/* A reader may skip an extension only if it starts with a capital. */
		if (!memcmp(signature, "link", 4))
			*link = (struct cursor){ .at = content, .left = (size_t)len };
		else if (memcmp(signature, "sdir", 4) != 0 &&
			 (*signature < 'A' || *signature > 'Z'))
			return false;
	}
	return !in->failed && in->left == index->id_len;
}

static void set_bits(struct cursor *in, bool *bits, size_t len, uint64_t first, uint64_t count)
{
	if (first + count > len)
		in->failed = true;
	else
		memset(bits + first, true, (size_t)count);
}

/* Expands an EWAH bitmap, in which no bit from len on may be set. The caller frees the result. */
static bool *read_bitmap(struct cursor *in, size_t len)
{
	bool *bits = xcalloc(len + 1, sizeof(*bits));
	uint64_t at = 0, literals = 0;

	cursor_take(in, 4); /* the number of bits */
	for (uint64_t words = cursor_number(in, 4); words && !in->failed; words--) {
		uint64_t word = cursor_number(in, 8);

		if (literals) {
			for (int bit = 0; bit < 64; bit++, at++)
				if (word >> bit & 1)
					set_bits(in, bits, len, at, 1);
			literals--;
			continue;
		}
		/* A marker word holds a bit, its run length, and a count of literal words. */
		uint64_t run = (word >> 1 & UINT32_MAX) * 64;
		if (run && (word & 1))
			set_bits(in, bits, len, at, run);
		at += run;
		literals = word >> 33;
	}
	cursor_take(in, 4); /* the position of the last marker */
	return bits;
}

/* A split index starts with nameless entries, which replace those of the shared one in order. */
static bool merge_shared(struct index *index, struct cursor *link, struct source *source)
{
	AUTO_INDEX struct index shared = { .id_len = index->id_len };
	struct cursor unused;
	size_t own = index->len, next = 0;

	if (!parse_file(&shared, &unused, source))
		return false;
	bool has_bitmaps = link->left;
	AUTO_FREE bool *deleted = has_bitmaps ? read_bitmap(link, shared.len) : NULL;
	AUTO_FREE bool *replaced = has_bitmaps ? read_bitmap(link, shared.len) : NULL;
	for (size_t i = 0; i < shared.len; i++) {
		struct index_entry *entry = &shared.entries[i];

		if (has_bitmaps && replaced[i]) {
			if (next == own || *index->entries[next].name)
				return false;
			mem_replace(&index->entries[next++].name, mem_take(&entry->name));
		} else if (!has_bitmaps || !deleted[i]) {
			*ARRAY_PUSH(index->entries, index->len) = *entry;
			entry->name = NULL;
		}
	}
	mem_sort(index->entries, index->len, sizeof(*index->entries));
	return !link->failed;
}

static int damaged(const char *path, struct error *err)
{
	return error_set(err, "%s is damaged, or in a format that projbox does not know", path);
}

int index_read(struct index *index, const char *git_dir, struct error *err)
{
	AUTO_FREE char *path = path_join(git_dir, "index");
	AUTO_SOURCE struct source own = { .fd = -1 }, shared = { .fd = -1 };
	AUTO_BUF struct buf id = { 0 };
	struct cursor link = { 0 };

	if (source_open(&own, path, err) < 0)
		return file_was_missing(err) ? 0 : -1;
	if (!parse_file(index, &link, &own))
		return damaged(path, err);
	/* A split index names its shared index. An id of all zeros means that there is none. */
	for (size_t i = 0; i < index->id_len; i++)
		buf_addf(&id, "%02x", (unsigned)cursor_number(&link, 1));
	if (strspn(buf_str(&id), "0") == id.len)
		return 0;
	AUTO_FREE char *shared_path = xasprintf("%s/sharedindex.%s", git_dir, id.data);
	if (source_open(&shared, shared_path, err) < 0)
		return -1;
	return merge_shared(index, &link, &shared) ? 0 : damaged(shared_path, err);
}

void index_release(struct index *index)
{
	for (size_t i = 0; i < index->len; i++)
		free(index->entries[i].name);
	free(index->entries);
	*index = (struct index){ 0 };
}

const struct index_entry *index_find(const struct index *index, const char *name)
{
	return mem_find(index->entries, index->len, sizeof(*index->entries), name);
}

bool index_has_below(const struct index *index, const char *dir)
{
	AUTO_FREE char *prefix = xasprintf("%s/", dir);
	size_t at = mem_seek(index->entries, index->len, sizeof(*index->entries), prefix, strcmp);

	return at < index->len && text_after(index->entries[at].name, prefix);
}
