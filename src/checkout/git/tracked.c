#include "checkout/git/tracked.h"

#include <openssl/evp.h>
#include <string.h>

#include "base/file.h"
#include "base/path.h"
#include "base/text.h"

size_t tracked_id_len(const struct repo *repo)
{
	size_t len = SHA1_LEN;

	GITCONFIG_EACH(entry, &repo->config)
		if (entry->local && !strcmp(entry->key, "extensions.objectformat"))
			len = strcmp(entry->value, "sha256") ? SHA1_LEN : SHA256_LEN;
	return len;
}

void tracked_load(struct index *index, const struct repo *repo)
{
	static bool warned;
	struct error err;

	index->id_len = tracked_id_len(repo);
	if (index_read(index, repo->git_dir, &err) == 0)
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

const char *tracked_first(const struct repo *repo, const struct strv *paths, bool *certain)
{
	AUTO_INDEX struct index index = { 0 };
	const char *possible = NULL;

	if (paths->len)
		tracked_load(&index, repo);
	STRV_EACH(path, paths) {
		const char *name = path_below(path, repo->root);

		if (index_find(&index, name) || index_has_below(&index, name)) {
			*certain = true;
			return path;
		}
		if (!possible && is_in_sparse_directory(&index, name))
			possible = path;
	}
	*certain = false;
	return possible;
}

static bool has_content(const char *path, const char *id, size_t len)
{
	AUTO_BUF struct buf content = { 0 }, blob = { 0 };
	unsigned char actual[EVP_MAX_MD_SIZE];
	struct error ignored;

	if (file_read_exact(&content, path, MIB, &ignored) < 0)
		return false;
	buf_addf(&blob, "blob %zu", content.len);
	buf_addc(&blob, '\0');
	buf_add(&blob, buf_str(&content), content.len);
	return EVP_Digest(blob.data, blob.len, actual, NULL,
			  len == SHA256_LEN ? EVP_sha256() : EVP_sha1(), NULL) &&
	       !memcmp(actual, id, len);
}

void tracked_compare(const struct repo *repo, const struct strv *paths, size_t max,
		     struct strv *same, struct strv *changed)
{
	AUTO_INDEX struct index index = { 0 };

	if (paths->len)
		tracked_load(&index, repo);
	for (size_t i = 0; i < index.len && same->len + changed->len < max; i++) {
		const struct index_entry *entry = &index.entries[i];
		AUTO_FREE char *joined = path_join(repo->root, entry->name);
		/* The agent writes the index, and may put ".." in a name. */
		AUTO_FREE char *path = path_clean(joined);

		if (!text_ends(entry->name, "/") && path_below_any(path, paths) &&
		    file_exists(path))
			strv_add(has_content(path, entry->id, index.id_len) ? same : changed, path);
	}
}
