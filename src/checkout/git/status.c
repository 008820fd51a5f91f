#include "checkout/git/status.h"

#include <string.h>

#include "base/path.h"
#include "base/text.h"
#include "checkout/git/ignore.h"
#include "checkout/git/index.h"

/* Each file's patterns are tried alone, so a `!` in one does not take back what another ignores. */
static bool ignores(const char *text, const char *name)
{
	bool found = false;

	/* core.ignoreCase may be set. */
	for (int folded = 0; folded < 2; folded++) {
		AUTO_FREE char *path = xstrdup(name), *lines = xstrdup(text);
		struct ignore ignore = { 0 };

		if (folded) {
			text_lower(lines);
			text_lower(path);
		}
		ignore_add(&ignore, lines);
		found |= ignore.patterns.len == IGNORE_MAX_PATTERNS ||
			 ignore_matches(&ignore, path, false);
		for (char *slash; (slash = strrchr(path, '/'));) {
			*slash = '\0';
			found |= ignore_matches(&ignore, path, true);
		}
		strv_release(&ignore.patterns);
	}
	return found;
}

static bool file_ignores(const char *dir, const char *file, const char *name)
{
	AUTO_FREE char *path = path_join(dir, file);
	AUTO_BUF struct buf text = { 0 };
	struct error err;

	if (file_read(&text, path, MIB, &err) < 0)
		return !file_was_missing(&err);
	return strlen(buf_str(&text)) != text.len || ignores(buf_str(&text), name);
}

bool status_ignores(const char *path, const char *root, const char *common_dir,
		    const char *excludes)
{
	const char *name = path_below(path, root);
	bool is_ignored = ignores(excludes, name) || file_ignores(common_dir, "info/exclude", name);

	for (const char *at = name - 1; at && !is_ignored; at = strchr(at + 1, '/')) {
		AUTO_FREE char *dir = xstrndup(path, (size_t)(at - path));

		/* git looks into no other repository. */
		is_ignored = file_ignores(dir, ".gitignore", at + 1) ||
			     (at >= name && file_exists_in(dir, ".git"));
	}
	return is_ignored;
}

bool status_shows(const char *path, const char *top, const char *excludes)
{
	AUTO_FREE char *root = path_below(path, top) ? xstrdup(top) : path_parent(path);
	AUTO_INDEX struct index index = { .id_len = SHA1_LEN };

	while (!file_exists_in(root, ".git") && strcmp(root, "/") != 0)
		mem_replace(&root, path_parent(root));
	const char *name = path_below(path, root);
	if (!file_exists_in(root, ".git") || strcasestr(name - 1, "/.git/"))
		return false;
	AUTO_FREE char *git_dir = gitdir_of_worktree(root);
	AUTO_FREE char *common = gitdir_common(git_dir);
	if (index_read(&index, git_dir, IGNORE_ERROR) < 0) {
		index_release(&index);
		index.id_len = SHA256_LEN;
		if (index_read(&index, git_dir, IGNORE_ERROR) < 0)
			return false;
	}
	const struct index_entry *tracked = index_find(&index, name);
	if (tracked)
		return !(tracked->flags & (INDEX_ASSUME_UNCHANGED | INDEX_SKIP_WORKTREE));
	/* Of a git directory outside we get the index alone, and not its excludes. */
	return excludes && gitdir_has_head(git_dir) &&
	       !status_ignores(path, root, common, excludes);
}
