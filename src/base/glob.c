#include "base/glob.h"

#include <dirent.h>
#include <errno.h>
#include <fnmatch.h>
#include <limits.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <uv.h>

#include "base/file.h"
#include "base/os.h"
#include "base/path.h"
#include "base/text.h"

/* Listing is most of the cost, so a level of the tree gets a thread for so many directories. */
#define DIRS_PER_THREAD 128
#define MAX_THREADS 8

/* Directories, and what is left of the pattern at each. */
struct level {
	struct step {
		char *dir;
		const char *pattern;
	} * steps;
	size_t len;
	atomic_size_t taken;
};

/* One thread's part in a level, and what it has found. */
struct share {
	struct level *level, next;
	struct strv matches, unsearched;
	uv_thread_t thread;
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

static void expand_step(struct share *share, const struct step *step)
{
	const char *pattern = step->pattern;

	while (is_any_depth(pattern))
		pattern = next_component(pattern);
	if (!*pattern) {
		strv_add(&share->matches, step->dir);
		return;
	}
	AUTO_FREE char *wanted = xstrndup(pattern, strcspn(pattern, "/"));
	/* Most directories of a tree have none below them, and one look-up beats a listing. */
	if (!strpbrk(wanted, "*?[\\") && os_is_leaf(step->dir)) {
		AUTO_FREE char *path = path_join(step->dir, wanted);

		if (!file_exists(path) && errno == ENOENT)
			return;
	}
	AUTO_DIR DIR *listing = dir_open_searchable(step->dir);
	for (struct dirent *entry; (entry = dir_next(listing));) {
		if (fnmatch(wanted, entry->d_name, 0) == 0)
			*ARRAY_PUSH(share->next.steps, share->next.len) =
				(struct step){ path_join(step->dir, entry->d_name),
					       next_component(pattern) };
		if (pattern != step->pattern && dir_entry_is_dir(listing, entry) &&
		    strcmp(entry->d_name, ".git") != 0)
			*ARRAY_PUSH(share->next.steps, share->next.len) =
				(struct step){ path_join(step->dir, entry->d_name), step->pattern };
	}
	if (errno && !file_errno_is_missing() && errno != ELOOP)
		strv_add(&share->unsearched, step->dir);
}

static void expand_share(void *context)
{
	struct share *share = context;

	for (size_t i; (i = share->level->taken++) < share->level->len;)
		expand_step(share, &share->level->steps[i]);
}

void glob_expand(struct strv *matches, struct strv *unsearched, const char *dir,
		 const char *pattern)
{
	struct level level = { 0 };

	*ARRAY_PUSH(level.steps, level.len) = (struct step){ xstrdup(dir), pattern };
	while (level.len) {
		struct share shares[MAX_THREADS] = { { .level = &level } };
		struct level next = { 0 };
		size_t count = 1;

		for (; count < MAX_THREADS && count < level.len / DIRS_PER_THREAD &&
		       (long)count < sysconf(_SC_NPROCESSORS_ONLN);
		     count++) {
			shares[count].level = &level;
			if (uv_thread_create(&shares[count].thread, expand_share, &shares[count]) <
			    0)
				break;
		}
		expand_share(shares);
		for (struct share *share = shares; share < shares + count; share++) {
			if (share != shares)
				uv_thread_join(&share->thread);
			for (size_t i = 0; i < share->next.len; i++)
				*ARRAY_PUSH(next.steps, next.len) = share->next.steps[i];
			strv_add_all(matches, strv_items(&share->matches));
			if (unsearched)
				strv_add_all(unsearched, strv_items(&share->unsearched));
			free(share->next.steps);
			strv_release(&share->matches);
			strv_release(&share->unsearched);
		}
		while (level.len)
			free(level.steps[--level.len].dir);
		free(level.steps);
		level = next;
	}
	strv_sort(matches);
}
