#include "checkout/git/tracked.h"

#include <string.h>

#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "checkout/parent.h"
#include "checkout/undo/content.h"

void tracked_load(struct index *index, const struct checkout *checkout)
{
	static bool warned;
	struct error err;

	index->id_len = checkout->id_len;
	if (index_read(index, checkout->git_dir, &err) == 0)
		return;
	index_release(index);
	if (!warned)
		notice("warning: cannot tell which files git tracks, so none counts as tracked: "
		       "%s; to rebuild the index, which unstages everything, remove it and run "
		       "'git reset'",
		       err.text);
	warned = true;
}

static bool is_in_sparse_directory(const struct index *index, const char *name)
{
	for (const char *slash = name; (slash = strchr(slash, '/')); slash++) {
		AUTO_FREE char *dir = xstrndup(name, (size_t)(slash - name) + 1);

		if (index_find(index, dir))
			return true;
	}
	return false;
}

int do_first_tracked(struct order *order, struct error *err)
{
	struct checkout checkout = order_checkout(order);
	AUTO_INDEX struct index index = { 0 };
	AUTO_STRV struct strv paths = { 0 };
	size_t possible = 0;

	(void)err;
	order_list(order, &paths);
	tracked_load(&index, &checkout);
	for (size_t i = 0; i < paths.len; i++) {
		const char *name = path_below(paths.items[i], checkout.root);

		if (index_find(&index, name) || index_has_below(&index, name))
			return (int)i + 1;
		if (!possible && is_in_sparse_directory(&index, name))
			possible = paths.len + i + 1;
	}
	return (int)possible;
}

static bool has_content(const char *path, const char *id, size_t len)
{
	AUTO_BUF struct buf text = { 0 };
	struct id wanted = id_from_bytes(id, len);

	return file_read_exact(&text, path, MIB, IGNORE_ERROR) == 0 &&
	       content_has_id(&(struct content){ buf_str(&text), .size = text.len }, "blob",
			      &wanted);
}

int do_compare_tracked(struct order *order, struct error *err)
{
	struct checkout checkout = order_checkout(order);
	AUTO_INDEX struct index index = { 0 };
	AUTO_STRV struct strv paths = { 0 };

	(void)err;
	order_list(order, &paths);
	int64_t left = order_number(order);
	tracked_load(&index, &checkout);
	for (size_t i = 0; i < index.len && left > 0; i++) {
		const struct index_entry *entry = &index.entries[i];
		AUTO_FREE char *joined = path_join(checkout.root, entry->name);
		/* The agent writes the index, and may put ".." in a name. */
		AUTO_FREE char *path = path_clean(joined);

		if (text_ends(entry->name, "/") || !path_below_any(path, &paths) ||
		    !file_exists(path))
			continue;
		parent_send_item(!has_content(path, entry->id, index.id_len), path);
		left--;
	}
	return 0;
}
