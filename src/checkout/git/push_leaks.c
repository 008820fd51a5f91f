/* Whether a push carries a known secret that the remote does not have yet. */

#include <stdlib.h>
#include <string.h>

#include "base/path.h"
#include "base/text.h"
#include "checkout/env_files.h"
#include "checkout/git/push.h"
#include "checkout/git/status.h"
#include "checkout/parent.h"
#include "verdict/secret.h"

#define HISTORY_MAX "--max-count=10000"

struct needle {
	struct needle *next; /* in its bucket */
	size_t len;
	char *digest, *kind;
	const char *found_in; /* an object of the pack, unless the remote has the value too */
};

static struct needle *buckets[UINT16_MAX + 1];
static size_t found_count;

/* By the patterns alone, since `git add --force` is one of the accidents. */
static bool is_ignored(const struct undo *undo, const char *path)
{
	AUTO_BUF struct buf excludes = { 0 };

	file_read(&excludes, undo->excludes, MIB, IGNORE_ERROR);
	return status_ignores(path, undo->root, undo->common_dir, buf_str(&excludes));
}

/* `file` is empty for a variable. */
static void add_needle(const struct undo *undo, const char *fingerprint, const char *variable,
		       const char *file)
{
	const char *name = *file ? path_below(file, undo->root) : NULL;
	char *rest;

	if (*file && !(name && is_ignored(undo, file)))
		return;
	struct needle **bucket = &buckets[(uint16_t)strtoul(fingerprint, &rest, 10)];
	struct needle *needle = xcalloc(1, sizeof(*needle));
	needle->next = *bucket;
	needle->len = strtoul(rest, &rest, 10);
	needle->digest = xstrdup(rest + 1);
	needle->kind =
		name ? xasprintf("%.64s in %.200s", variable, name) : xasprintf("$%.64s", variable);
	*bucket = needle;
}

/* The supervisor's are from the launch, before the agent could move a file. */
static void add_needles(const struct examination *it)
{
	static struct env_files found;
	AUTO_STRV struct strv dirs = { 0 }, files = { 0 };

	for (char **secret = it->secrets.items; secret && *secret; secret += 3)
		add_needle(&it->undo, secret[0], secret[1], secret[2]);
	search_survey(&dirs, &files, it->undo.root);
	STRV_EACH(dir, &dirs)
		env_files_read(&found, dir, it->undo.root);
	for (char **entry = found.entries.items; entry && *entry; entry += ENV_FIELDS) {
		AUTO_FREE char *fingerprint = secret_fingerprint(entry[ENV_VALUE]);

		if (!*entry[ENV_IS_PLACEHOLDER])
			add_needle(&it->undo, fingerprint, entry[ENV_NAME], entry[ENV_FILE]);
	}
}

/* Finds the needles in an object of the pack, or with an `id` of NULL clears those that it has. */
static void search(const struct buf *content, const char *id)
{
	for (size_t at = 0; at + SECRET_MIN_LEN <= content->len; at++)
		for (struct needle *needle = buckets[secret_bucket(content->data + at)]; needle;
		     needle = needle->next) {
			if (!needle->found_in == !id || needle->len > content->len - at)
				continue;
			AUTO_FREE char *digest = text_digest_bytes(content->data + at, needle->len);
			if (strcmp(digest, needle->digest) != 0)
				continue;
			needle->found_in = id;
			found_count = id ? found_count + 1 : found_count - 1;
		}
}

static void send_leak(struct examination *it, const struct needle *needle)
{
	AUTO_STRV struct strv lines = { 0 };
	AUTO_FREE char *place = xasprintf("the object %.12s", needle->found_in);

	objects_list(it, &it->new_tips, GIT_ARGS("--objects", HISTORY_MAX), &lines);
	STRV_EACH(line, &lines)
		if (text_after(line, needle->found_in) && strchr(line, ' '))
			mem_replace(&place, xstrndup(strchr(line, ' ') + 1, 200));
	AUTO_FREE char *leak = xasprintf("%s has the value of %s", place, needle->kind);
	parent_send_item(PUSH_LEAK, leak);
}

int push_send_leak(struct examination *it, struct error *err)
{
	AUTO_STRV struct strv parents = { 0 }, remotes = { 0 }, lines = { 0 };
	AUTO_BUF struct buf content = { 0 };

	add_needles(it);
	STRV_EACH(id, &it->pack) {
		enum object_type type = objects_read(it, id, &content);

		if (!type) {
			error_set(err, "git cannot read its object %.12s", id);
			return error_hint(err, "check the checkout with git fsck");
		}
		if (type == OBJECT_COMMIT)
			objects_add_parents(&parents, &content, it->undo.store->id_len);
		search(&content, id);
	}
	if (!found_count)
		return 0;

	/* The remote's tips may not have been fetched, but it has what the pack builds on. */
	AUTO_FREE char *fetched = xasprintf("--remotes=%s/*", it->remote);
	STRV_EACH(id, &parents)
		if (!mem_find(it->pack.items, it->pack.len, sizeof(char *), id))
			strv_add(&remotes, id);
	strv_add_all(&remotes, strv_items(&it->remote_tips));
	objects_list(it, &remotes, GIT_ARGS("--objects", HISTORY_MAX, fetched), &lines);
	for (size_t i = 0; i < lines.len && found_count; i++) {
		lines.items[i][strcspn(lines.items[i], " ")] = '\0';
		if (objects_read(it, lines.items[i], &content))
			search(&content, NULL);
	}
	for (size_t i = 0; i < ARRAY_LEN(buckets); i++)
		for (const struct needle *needle = buckets[i]; needle; needle = needle->next)
			if (needle->found_in) {
				send_leak(it, needle);
				return 0;
			}
	return 0;
}
