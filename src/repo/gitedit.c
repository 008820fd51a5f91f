#include "repo/gitedit.h"

#include <stdlib.h>
#include <string.h>

#include "base/json.h"
#include "repo/gitscan.h"

/* A heading or an entry of the text. */
struct item {
	size_t start, end;
	bool removed;
	struct gitconfig added; /* the entries that go after it */
};

struct edit {
	struct item *items;
	size_t len;
	struct gitconfig appended; /* the entries of sections that the text lacks */
};

static void edit_release(struct edit *edit)
{
	for (size_t i = 0; i < edit->len; i++)
		gitconfig_release(&edit->items[i].added);
	free(edit->items);
	gitconfig_release(&edit->appended);
}

/* Lists the text's items, marks those to remove, and gives each added entry its place. */
static int plan(struct edit *edit, const struct buf *text, const struct gitconfig *removed,
		const struct gitconfig *added, struct error *err)
{
	AUTO_GITSCAN struct gitscan scan = { .text = text };
	AUTO_JSON json_t *found = json_object(); /* by key and value, whether it was seen */
	AUTO_JSON json_t *last = json_object();	 /* for added keys and sections, their last item */
	int result;

	GITCONFIG_EACH(entry, removed) {
		if (!json_object_get(found, entry->key))
			json_object_set_new_nocheck(found, entry->key, json_object());
		json_object_set_new_nocheck(json_object_get(found, entry->key), entry->value,
					    json_false());
	}
	GITCONFIG_EACH(entry, added) {
		AUTO_FREE char *section = gitconfig_section(entry->key);

		json_object_set_new_nocheck(last, entry->key, json_integer(-1));
		json_object_set_new_nocheck(last, section, json_integer(-1));
	}
	while ((result = gitscan_next(&scan, err)) > 0) {
		json_int_t index = (json_int_t)edit->len;
		struct item *item = ARRAY_PUSH(edit->items, edit->len);

		*item = (struct item){ .start = scan.start, .end = scan.end };
		json_integer_set(json_object_get(last, buf_str(&scan.section)), index);
		if (scan.is_heading)
			continue;
		json_integer_set(json_object_get(last, scan.key.data), index);
		json_t *values = json_object_get(found, scan.key.data);
		item->removed = json_object_get(values, buf_str(&scan.value)) != NULL;
		if (item->removed)
			json_object_set_new_nocheck(values, buf_str(&scan.value), json_true());
	}
	if (result < 0)
		return -1;
	GITCONFIG_EACH(entry, removed)
		if (json_is_false(
			    json_object_get(json_object_get(found, entry->key), entry->value)))
			return error_set(err, "cannot find the line that sets %s", entry->key);
	GITCONFIG_EACH(entry, added) {
		AUTO_FREE char *section = gitconfig_section(entry->key);
		json_int_t index = json_integer_value(json_object_get(last, entry->key));

		if (!entry->value)
			continue;
		if (index < 0)
			index = json_integer_value(json_object_get(last, section));
		gitconfig_add(index < 0 ? &edit->appended : &edit->items[index].added, entry->key,
			      entry->value);
	}
	return 0;
}

/* Whether the heading at index loses all its entries, and has no comment above or below it. */
static bool is_emptied(const struct edit *edit, const struct buf *text, size_t index)
{
	for (size_t i = index;; i++) {
		size_t from = i ? edit->items[i - 1].end : 0;
		size_t to = i < edit->len ? edit->items[i].start : text->len;

		if (memchr(text->data + from, '#', to - from) ||
		    memchr(text->data + from, ';', to - from))
			return false;
		if (i == edit->len || (i > index && text->data[to] == '['))
			return i > index + 1;
		if (edit->items[i].added.len || (i > index && !edit->items[i].removed))
			return false;
	}
}

static void end_line(struct buf *out)
{
	if (out->len && out->data[out->len - 1] != '\n')
		buf_addc(out, '\n');
}

static void render(struct buf *out, const struct edit *edit, const struct buf *text)
{
	const char *data = buf_str(text);
	size_t done = 0;

	for (size_t i = 0; i < edit->len; i++) {
		const struct item *item = &edit->items[i];
		size_t limit = i + 1 < edit->len ? item[1].start : text->len;
		const char *newline = memchr(data + item->end, '\n', limit - item->end);
		size_t next = newline ? (size_t)(newline - data) + 1 : limit;
		size_t rest = item->end + strspn(data + item->end, " \t\r\n"), indent = item->start;

		while (indent > done && (data[indent - 1] == ' ' || data[indent - 1] == '\t'))
			indent--;
		if (!item->removed && !(data[item->start] == '[' && is_emptied(edit, text, i))) {
			buf_add(out, data + done, next - done);
		} else if (rest < next) {
			/* A comment follows on the same line. */
			buf_add(out, data + done, item->start - done);
			buf_add(out, data + rest, next - rest);
		} else {
			buf_add(out, data + done, indent - done);
			end_line(out);
		}
		GITCONFIG_EACH(entry, &item->added) {
			end_line(out);
			gitconfig_format_entry(out, entry);
		}
		done = next;
	}
	buf_add(out, data + done, text->len - done);
	if (edit->appended.len)
		end_line(out);
	gitconfig_format(out, &edit->appended);
}

static bool next_entry_is(struct gitscan *scan, const char *key, const char *value)
{
	while (gitscan_next(scan, IGNORE_ERROR) > 0)
		if (!scan->is_heading)
			return !strcmp(scan->key.data, key) &&
			       !strcmp(buf_str(&scan->value), value);
	return false;
}

/* Whether result holds the planned entries, in their order, and no others. */
static bool reads_back(const struct buf *result, const struct edit *edit, const struct buf *text)
{
	AUTO_GITSCAN struct gitscan old = { .text = text };
	AUTO_GITSCAN struct gitscan new = { .text = result };
	int more;

	for (size_t i = 0; i < edit->len && gitscan_next(&old, IGNORE_ERROR) > 0; i++) {
		if (!old.is_heading && !edit->items[i].removed &&
		    !next_entry_is(&new, old.key.data, buf_str(&old.value)))
			return false;
		GITCONFIG_EACH(entry, &edit->items[i].added)
			if (!next_entry_is(&new, entry->key, entry->value))
				return false;
	}
	GITCONFIG_EACH(entry, &edit->appended)
		if (!next_entry_is(&new, entry->key, entry->value))
			return false;
	while ((more = gitscan_next(&new, IGNORE_ERROR)) > 0)
		if (!new.is_heading)
			return false;
	return more == 0;
}

int gitedit_apply(struct buf *out, const struct buf *text, const struct gitconfig *removed,
		  const struct gitconfig *added, struct error *err)
{
	AUTO(edit_release) struct edit edit = { 0 };
	AUTO_BUF struct buf result = { 0 };

	if (plan(&edit, text, removed, added, err) < 0)
		return -1;
	render(&result, &edit, text);
	if (!reads_back(&result, &edit, text))
		return error_set(err, "the edited text would not read back as intended");
	buf_add(out, result.data, result.len);
	return 0;
}

int gitedit_set(struct buf *out, const struct buf *text, struct gitconfig *changes,
		struct error *err)
{
	AUTO_GITSCAN struct gitscan scan = { .text = text };
	AUTO_GITCONFIG struct gitconfig removed = { 0 };

	if (!changes->len) {
		buf_add(out, text->data, text->len);
		return 0;
	}
	/* A fault in the text ends this loop, and gitedit_apply() then reports it. */
	while (gitscan_next(&scan, err) > 0)
		if (!scan.is_heading && gitconfig_has_key(changes, scan.key.data))
			gitconfig_add(&removed, scan.key.data, buf_str(&scan.value));
	return gitedit_apply(out, text, &removed, changes, err);
}
