#include "repo/tracked.h"

#include <git2.h>
#include <string.h>

#include "base/file.h"
#include "base/path.h"

static bool has_content(const char *path, const git_oid *recorded)
{
	AUTO_BUF struct buf content = { 0 };
	struct error ignored;
	git_oid actual;

	return file_read_exact(&content, path, MIB, &ignored) == 0 &&
	       git_odb_hash(&actual, buf_str(&content), content.len, GIT_OBJECT_BLOB) == 0 &&
	       git_oid_equal(&actual, recorded);
}

void tracked_compare(const struct repo *repo, const struct strv *paths, size_t max,
		     struct strv *same, struct strv *changed)
{
	AUTO_FREE char *file = path_join(repo->git_dir, "index");
	git_index *index = NULL;
	struct stat st;

	if (!paths->len || lstat(file, &st) < 0 || !S_ISREG(st.st_mode) ||
	    git_index_open(&index, file) < 0)
		return;
	for (size_t i = 0; i < git_index_entrycount(index) && same->len + changed->len < max; i++) {
		const git_index_entry *entry = git_index_get_byindex(index, i);
		AUTO_FREE char *joined = path_join(repo->root, entry->path);
		/* The agent writes the index, and may put ".." in a name. */
		AUTO_FREE char *path = path_clean(joined);

		if (path_below_any(path, paths) && file_exists(path))
			strv_add(has_content(path, &entry->id) ? same : changed, path);
	}
	git_index_free(index);
}
