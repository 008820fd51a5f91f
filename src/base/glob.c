#include "base/glob.h"

#include <errno.h>
#include <fnmatch.h>
#include <limits.h>
#include <pthread.h>
#include <string.h>

#include "base/os.h"
#include "base/path.h"
#include "base/text.h"
#include "base/walk.h"

/* The search of one directory for the first component of a pattern, after any `**`. */
struct search {
	struct glob_result *result;
	const char *dir, *real_dir, *pattern, *wanted;
	struct strv found;
	pthread_mutex_t lock; /* for that and the result, while threads walk */
};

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

static void add_unsearched(void *context, const char *dir)
{
	struct search *search = context;

	if (file_errno_is_missing() || errno == ELOOP)
		return;
	pthread_mutex_lock(&search->lock);
	strv_add(&search->result->unsearched, dir);
	pthread_mutex_unlock(&search->lock);
}

/* Most directories of a tree have none below them, and one look-up beats a listing. */
static bool is_leaf_without(const char *dir, const char *wanted)
{
	if (strpbrk(wanted, "*?[\\") || !os_is_leaf(dir))
		return false;
	AUTO_FREE char *path = path_join(dir, wanted);
	return !file_exists(path) && errno == ENOENT;
}

/* Whether a directory is across the border, and so left to the caller. */
static bool hands_over(struct search *search, const char *dir, const char *real)
{
	struct glob_result *result = search->result;

	if (!result->border || path_below_any(real, result->border) != result->stays_out)
		return false;
	pthread_mutex_lock(&search->lock);
	strv_add(&result->steps, dir);
	strv_add(&result->steps, search->pattern);
	pthread_mutex_unlock(&search->lock);
	return true;
}

static bool visit(void *context, const struct walk *walk)
{
	struct search *search = context;
	const char *path = walk->path.data;

	if (fnmatch(search->wanted, walk->name, 0) == 0) {
		pthread_mutex_lock(&search->lock);
		strv_add(&search->found, path);
		pthread_mutex_unlock(&search->lock);
	}
	if (!is_any_depth(search->pattern) || !walk_is_dir(walk) || !strcmp(walk->name, ".git"))
		return false;
	/* The walk could go deeper, but no rule could name what it found. */
	if (walk->path.len + strlen("/.") >= PATH_MAX) {
		errno = ENAMETOOLONG;
		add_unsearched(search, path);
		return false;
	}
	if (search->result->stays_out) {
		AUTO_FREE char *real = path_join(search->real_dir, path_below(path, search->dir));

		if (hands_over(search, path, real))
			return false;
	}
	return !is_leaf_without(path, search->wanted);
}

/* It recurses once for each component that has matched. */
static void expand(struct glob_result *result, const char *dir, const char *pattern)
{
	const char *first = pattern;

	while (is_any_depth(first))
		first = next_component(first);
	if (!*first) {
		strv_add(&result->matches, dir);
		return;
	}
	AUTO_FREE char *wanted = xstrndup(first, strcspn(first, "/"));
	AUTO_FREE char *real = path_real(dir);
	struct search search = { result,  dir,	  real,
				 pattern, wanted, .lock = PTHREAD_MUTEX_INITIALIZER };
	if (!hands_over(&search, dir, real))
		walk_in_threads(dir, &(struct walk_visitor){ visit, add_unsearched, &search });
	STRV_EACH(path, &search.found)
		expand(result, path, next_component(first));
	strv_release(&search.found);
}

void glob_expand(struct glob_result *result, const char *dir, const char *pattern)
{
	expand(result, dir, pattern);
	strv_sort(&result->matches);
}

void glob_result_release(struct glob_result *result)
{
	strv_release(&result->matches);
	strv_release(&result->unsearched);
	strv_release(&result->steps);
}
