/* The format is described in git's Documentation/technical/reftable.adoc. */

#include "checkout/git/reftable.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "base/cursor.h"
#include "base/file.h"
#include "base/os.h"
#include "base/path.h"
#include "checkout/orders.h"
#include "checkout/parent.h"
#include "repo/gitdir.h"

/* Records are sorted, and only the likes of AUTO_MERGE come before HEAD. */
#define BYTES_TO_HEAD (64 * KIB)
#define BYTES_TO_LAST_BRANCH MIB
#define AFTER_BRANCHES "refs/heads0"
#define MAX_TABLES 1024
#define SHA256_ID 0x73323536 /* "s256" */

enum value_type { VALUE_DELETED, VALUE_ID, VALUE_PEELED_ID, VALUE_SYMBOLIC };

/* Returns the length of an object id. */
static size_t read_header(struct cursor *in)
{
	const char *magic = cursor_take(in, 4);
	uint64_t version = cursor_number(in, 1);

	if (!magic || memcmp(magic, "REFT", 4) != 0 || version < 1 || version > 2)
		in->failed = true;
	cursor_take(in, 3 + 8 + 8); /* the block size, and the range of update indexes */
	return version == 2 && cursor_number(in, 4) == SHA256_ID ? 32 : 20;
}

/* Steps over a ref block whose length counts from `start`, and returns its records. */
static struct cursor read_block(struct cursor *in, const char *start)
{
	uint64_t len = cursor_number(in, 3) - (uint64_t)(in->at - start);
	struct cursor records = *in;

	/* Of a very large block we have only the start. */
	if (!cursor_take(in, len))
		return records;
	records.left = (size_t)len;
	struct cursor end = records;
	cursor_take(&end, len - 2);
	uint64_t restarts_len = cursor_number(&end, 2) * 3 + 2;
	if (end.failed || restarts_len > len)
		records.failed = true;
	else
		records.left -= (size_t)restarts_len;
	while (in->left && !*in->at)
		cursor_take(in, 1);
	return records;
}

/* `name` holds the previous record's. `value` is left empty if the ref is deleted. */
static void read_record(struct cursor *in, size_t id_len, struct buf *name, struct buf *value)
{
	uint64_t keep = cursor_varint(in), more_and_type = cursor_varint(in);
	uint64_t type = more_and_type & 7;

	cursor_name(in, name, keep, more_and_type >> 3);
	cursor_varint(in); /* the update index */
	if (type == VALUE_SYMBOLIC) {
		buf_adds(value, "ref: ");
		cursor_name(in, value, value->len, cursor_varint(in));
	} else if (type <= VALUE_PEELED_ID) {
		const char *ids = cursor_take(in, type * id_len);

		for (size_t i = 0; ids && type != VALUE_DELETED && i < id_len; i++)
			buf_addf(value, "%02x", (unsigned char)ids[i]);
	} else {
		in->failed = true;
	}
}

/* Gives a value to each of `refs` that has none yet. Returns whether it could read up to `last`. */
static bool read_table(json_t *refs, const char *last, const char *bytes, size_t len)
{
	struct cursor in = { .at = bytes, .left = len };
	size_t id_len = read_header(&in);
	AUTO_BUF struct buf name = { 0 };

	/* The first block's length includes the header. */
	for (const char *start = bytes; cursor_number(&in, 1) == 'r'; start = in.at) {
		struct cursor records = read_block(&in, start);

		do {
			AUTO_BUF struct buf value = { 0 };

			read_record(&records, id_len, &name, &value);
			if (records.failed)
				return false;
			if (json_is_null(json_object_get(refs, buf_str(&name))))
				json_object_set_new_nocheck(refs, buf_str(&name),
							    json_string_nocheck(buf_str(&value)));
			if (strcmp(buf_str(&name), last) >= 0)
				return true;
		} while (records.left);
	}
	return !in.failed;
}

static bool read_file(json_t *refs, const char *last, const char *path, size_t max)
{
	AUTO_CLOSE int fd = os_open_exact(path, OS_READ_FILE);
	AUTO_BUF struct buf table = { 0 };
	struct stat st;

	if (fd < 0 || fstat(fd, &st) < 0 || !S_ISREG(st.st_mode))
		return false;
	ssize_t len = read(fd, buf_reserve(&table, max), max);
	return len > 0 && read_table(refs, last, table.data, (size_t)len);
}

static bool read_tables(json_t *refs, const char *last, const char *git_dir, size_t max)
{
	AUTO_FREE char *list_path = path_join(git_dir, "reftable/tables.list");
	AUTO_BUF struct buf list = { 0 };
	AUTO_STRV struct strv names = { 0 };

	if (file_read_exact(&list, list_path, MIB, IGNORE_ERROR) < 0)
		return false;
	strv_split(&names, buf_str(&list), "\n");
	/* The newest table is the last. */
	for (size_t age = 0; age < names.len; age++) {
		const char *name = names.items[names.len - 1 - age];
		AUTO_FREE char *path = xasprintf("%s/reftable/%s", git_dir, name);

		if (age == MAX_TABLES || strchr(name, '/') || !read_file(refs, last, path, max))
			return false;
	}
	return true;
}

char *reftable_read_head(const char *git_dir)
{
	AUTO_JSON json_t *refs = json_pack("{sn}", "HEAD");

	read_tables(refs, "HEAD", git_dir, BYTES_TO_HEAD);
	return *json_text(refs, "HEAD") ? xstrdup(json_text(refs, "HEAD")) : NULL;
}

bool reftable_read_branches(json_t *refs, const char *git_dir)
{
	return read_tables(refs, AFTER_BRANCHES, git_dir, BYTES_TO_LAST_BRANCH);
}

char *reftable_any_head(const char *git_dir)
{
	AUTO_FREE char *head = gitdir_read_head(git_dir);

	return head && !strcmp(head, GITDIR_HEAD_IN_REFTABLE) ? reftable_read_head(git_dir)
							      : mem_take(&head);
}

int do_read_head(struct order *order, struct error *err)
{
	AUTO_FREE char *head = reftable_read_head(order_checkout(order).git_dir);

	(void)err;
	if (head)
		parent_send_item(0, head);
	return 0;
}
