/* Looking for files by their names: toolchains' markers, `.env` files, and a policy's patterns. */

#include <fnmatch.h>
#include <limits.h>
#include <string.h>

#include "base/glob.h"
#include "base/os.h"
#include "base/path.h"
#include "base/text.h"
#include "base/walk.h"
#include "checkout/env_files.h"
#include "checkout/git/tracked.h"
#include "checkout/parent.h"

/* In a larger directory, a marker is found only by its exact name. */
#define MAX_ENTRIES_MATCHED 1000

#define SURVEY_MAX_DEPTH 3
#define SURVEY_MAX_DIRS 2000
#define OTHERS_CODE "node_modules vendor third_party target build dist venv __pycache__"

/* A manifest below one of these is not the project's own. */
#define FOREIGN_DIRS "node_modules vendor third_party testdata fixtures __fixtures__"

struct marker {
	size_t number;
	const char *pattern;
	const char *tail; /* what follows the pattern's last wildcard */
	size_t tail_len;
	char first; /* the byte that every match starts with, or 0 */
};

/*
 * An index may hold a million names, so each is compared only with the markers that can end in its
 * last byte.
 */
struct bucket {
	struct marker *items;
	size_t len;
};

static void table_add(struct bucket *table, size_t number, const char *pattern)
{
	const char *end = pattern + strlen(pattern), *tail = end;

	while (tail > pattern && !strchr("*?]", tail[-1]))
		tail--;
	struct marker marker = { number, pattern, tail, (size_t)(end - tail),
				 strchr("*?[\\", *pattern) ? 0 : *pattern };
	for (int byte = 0; byte <= UCHAR_MAX; byte++)
		if (!*tail || byte == (unsigned char)end[-1])
			*ARRAY_PUSH(table[byte].items, table[byte].len) = marker;
}

/* Returns the last components of name, if they match the marker. */
static const char *match(const struct marker *marker, const char *name, size_t len)
{
	if (len < marker->tail_len)
		return NULL;
	/* Most names differ within a few bytes of the end, so this is quicker than memcmp(). */
	for (size_t back = 1; back <= marker->tail_len; back++)
		if (name[len - back] != marker->tail[marker->tail_len - back])
			return NULL;
	for (const char *at = name + len; at-- > name;)
		if ((at == name || at[-1] == '/') && (!marker->first || *at == marker->first) &&
		    !fnmatch(marker->pattern, at, FNM_PATHNAME))
			return at;
	return NULL;
}

static bool is_marker(const void *table, const char *name, size_t len)
{
	const struct bucket *bucket = (const struct bucket *)table + (unsigned char)name[len - 1];

	for (size_t i = 0; i < bucket->len; i++)
		if (match(&bucket->items[i], name, len))
			return true;
	return false;
}

/* git writes no name that leaves the worktree, but the agent can. */
static bool is_projects_own(const char *name)
{
	AUTO_STRV struct strv parts = { 0 };

	strv_split(&parts, name, "/");
	STRV_EACH(part, &parts)
		if (text_among(part, ". .. .git " FOREIGN_DIRS))
			return false;
	return *name != '/';
}

static void send_marker(size_t number, const char *place)
{
	AUTO_FREE char *item = xasprintf("%zu %s", number, place);

	parent_send_item(0, item);
}

/* `found` counts the matches of each marker. */
static void find_in_bucket(const struct bucket *bucket, size_t *found, const char *root,
			   const char *name)
{
	for (size_t i = 0; i < bucket->len; i++) {
		const struct marker *marker = &bucket->items[i];

		if (found[marker->number] == MAX_MARKERS_FOUND ||
		    !match(marker, name, strlen(name)) || !is_projects_own(name))
			continue;
		AUTO_FREE char *path = path_join(root, name);
		AUTO_FREE char *clean = path_clean(path);
		if (strcmp(clean, path) != 0 || !file_exists(path))
			continue;
		found[marker->number]++;
		send_marker(marker->number, name);
	}
}

static void find_in_index(const struct checkout *checkout, const struct strv *patterns)
{
	AUTO_FREE size_t *found = xcalloc(patterns->len + 1, sizeof(*found));
	struct bucket table[UCHAR_MAX + 1] = { 0 };
	AUTO_INDEX struct index index = { .wants = is_marker, .context = table };

	for (size_t i = 0; i < patterns->len; i++)
		table_add(table, i, patterns->items[i]);
	tracked_load(&index, checkout);
	for (size_t i = 0; i < index.len; i++) {
		const char *name = index.entries[i].name;

		if (*name)
			find_in_bucket(&table[(unsigned char)name[strlen(name) - 1]], found,
				       checkout->root, name);
	}
}

static bool has_marker(const char *marker, const char *dir, const struct strv *names)
{
	if (!strchr(marker, '/')) {
		bool magic = glob_has_magic(marker);

		STRV_EACH(name, names)
			if (magic ? !fnmatch(marker, name, 0) : !strcmp(marker, name))
				return true;
		if (names->len < MAX_ENTRIES_MATCHED)
			return false;
	}
	return file_exists_in(dir, marker);
}

static void find_in_dir(const char *dir, const struct strv *patterns)
{
	AUTO_STRV struct strv names = { 0 };
	AUTO_DIR DIR *listing = opendir(dir);

	for (struct dirent *entry; names.len < MAX_ENTRIES_MATCHED && (entry = dir_next(listing));)
		strv_add(&names, entry->d_name);
	for (size_t i = 0; i < patterns->len; i++)
		if (has_marker(patterns->items[i], dir, &names))
			send_marker(i, dir);
}

int do_find_markers(struct order *order, struct error *err)
{
	struct checkout checkout = order_checkout(order);
	AUTO_STRV struct strv patterns = { 0 }, dirs = { 0 };

	(void)err;
	order_list(order, &patterns);
	order_list(order, &dirs);
	STRV_EACH(dir, &dirs)
		find_in_dir(dir, &patterns);
	if (order_number(order))
		find_in_index(&checkout, &patterns);
	return 0;
}

/* Level by level, so that the bound on directories spares those nearest to the top. */
void search_survey(struct strv *dirs, struct strv *files, const char *root)
{
	size_t next = 0;

	strv_add(dirs, root);
	for (int depth = 0; depth <= SURVEY_MAX_DEPTH; depth++)
		for (size_t end = dirs->len; next < end; next++) {
			AUTO_WALK struct walk walk = { 0 };

			walk_open(&walk, os_open_exact(dirs->items[next], OS_READ_DIR),
				  dirs->items[next]);
			while (walk_next(&walk))
				if (env_file_is_named(walk.name))
					strv_add(files, walk.path.data);
				else if (*walk.name != '.' && !text_among(walk.name, OTHERS_CODE) &&
					 depth < SURVEY_MAX_DEPTH && dirs->len < SURVEY_MAX_DIRS &&
					 walk_is_dir(&walk))
					strv_add(dirs, walk.path.data);
		}
}

int do_survey(struct order *order, struct error *err)
{
	AUTO_STRV struct strv dirs = { 0 }, files = { 0 };

	(void)err;
	search_survey(&dirs, &files, order_checkout(order).root);
	parent_send_list(0, &dirs);
	parent_send_list(1, &files);
	return 0;
}

int do_expand_glob(struct order *order, struct error *err)
{
	AUTO_STRV struct strv checkouts = { 0 };
	AUTO_GLOB_RESULT struct glob_result result = { .border = &checkouts };

	(void)err;
	order_checkout(order);
	order_list(order, &checkouts);
	const char *dir = order_text(order);
	glob_expand(&result, dir, order_text(order));
	parent_send_list(0, &result.matches);
	parent_send_list(1, &result.unsearched);
	for (size_t i = 0; i < result.steps.len; i++)
		parent_send_item(2 + i % 2, result.steps.items[i]);
	return 0;
}
