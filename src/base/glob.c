#include "base/glob.h"

#include <dirent.h>
#include <errno.h>
#include <fnmatch.h>
#include <limits.h>
#include <string.h>

#include "base/file.h"
#include "base/path.h"
#include "base/text.h"

bool glob_has_magic(const char *pattern)
{
	return strpbrk(pattern, "*?[") != NULL;
}

static const char *next_component(const char *path)
{
	path += strcspn(path, "/");
	return path + strspn(path, "/");
}

static bool is_any_depth(const char *pattern)
{
	return strcspn(pattern, "/") == 2 && !strncmp(pattern, "**", 2);
}

static bool component_matches(const char *pattern, const char *path)
{
	AUTO_FREE char *wanted = xstrndup(pattern, strcspn(pattern, "/"));
	AUTO_FREE char *name = xstrndup(path, strcspn(path, "/"));

	return fnmatch(wanted, name, 0) == 0;
}

/* Only the latest `**` is ever retried, which keeps the cost quadratic for any pattern. */
bool glob_match(const char *pattern, const char *path, bool or_below)
{
	const char *retry_pattern = NULL, *retry_path = NULL;

	for (;;) {
		if (is_any_depth(pattern)) {
			retry_pattern = pattern = next_component(pattern);
			retry_path = path;
		} else if (!*pattern && (!*path || or_below)) {
			return true;
		} else if (*pattern && *path && component_matches(pattern, path)) {
			pattern = next_component(pattern);
			path = next_component(path);
		} else if (retry_path && *retry_path) {
			pattern = retry_pattern;
			path = retry_path = next_component(retry_path);
		} else {
			return false;
		}
	}
}

/* Brackets and other alphabets have more spellings than lower case accounts for. */
static bool is_plain(const char *pattern)
{
	for (; *pattern && *pattern != '/'; pattern++)
		if (*pattern == '[' || (unsigned char)*pattern >= 0x80)
			return false;
	return true;
}

bool glob_may_match_below(const char *pattern, const char *dir)
{
	AUTO_FREE char *wanted = text_lower(xstrdup(pattern));
	AUTO_FREE char *lower = text_lower(xstrdup(dir));

	for (pattern = wanted, dir = lower; *pattern && *dir && !is_any_depth(pattern);
	     pattern = next_component(pattern), dir = next_component(dir))
		if (!component_matches(pattern, dir) && is_plain(pattern))
			return false;
	return true;
}

char *glob_split(const char *pattern, const char **rest)
{
	size_t len = strcspn(pattern, "*?[");

	while (len && pattern[len - 1] != '/')
		len--;
	*rest = pattern + len;
	return xstrndup(pattern, len > 1 ? len - 1 : len);
}

void glob_expand(struct strv *matches, struct strv *unsearched, const char *dir,
		 const char *pattern)
{
	bool deep = is_any_depth(pattern);

	while (is_any_depth(pattern))
		pattern = next_component(pattern);
	if (!*pattern) {
		strv_add(matches, dir);
		return;
	}
	AUTO_FREE char *wanted = xstrndup(pattern, strcspn(pattern, "/"));
	AUTO_FREE char *deeper = xasprintf("**/%s", pattern);
	AUTO_DIR DIR *listing = dir_open_searchable(dir);
	for (struct dirent *entry; (entry = dir_next(listing));) {
		bool hit = fnmatch(wanted, entry->d_name, 0) == 0;
		bool enter = deep && dir_entry_is_dir(listing, entry) &&
			     strcmp(entry->d_name, ".git") != 0;
		AUTO_FREE char *path = hit || enter ? path_join(dir, entry->d_name) : NULL;

		if (hit)
			glob_expand(matches, unsearched, path, next_component(pattern));
		if (enter)
			glob_expand(matches, unsearched, path, deeper);
	}
	if (errno && !file_errno_is_missing() && errno != ELOOP && unsearched)
		strv_add(unsearched, dir);
}
