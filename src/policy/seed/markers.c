#include "policy/seed/markers.h"

#include <fnmatch.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "base/path.h"
#include "base/text.h"
#include "checkout/git/tracked.h"

/* A manifest below one of these is not the project's own. */
#define FOREIGN_DIRS "node_modules vendor third_party testdata fixtures __fixtures__"

struct marker {
	struct preset *preset;
	const char *pattern;
	const char *tail; /* what follows the pattern's last wildcard */
	size_t tail_len;
	char first; /* the byte that every match starts with, or 0 */
};

/*
 * An index may hold a million names, so each is compared only with the markers that end in the same
 * byte, and with those that end in a wildcard, which are filed under 0.
 */
struct table {
	struct bucket {
		struct marker *items;
		size_t len;
	} by_last_byte[UCHAR_MAX + 1];
};

static void table_add(struct table *table, struct preset *preset, const char *pattern)
{
	const char *end = pattern + strlen(pattern), *tail = end;

	while (tail > pattern && !strchr("*?]", tail[-1]))
		tail--;
	struct bucket *bucket = &table->by_last_byte[*tail ? (unsigned char)end[-1] : 0];
	*ARRAY_PUSH(bucket->items, bucket->len) =
		(struct marker){ preset, pattern, tail, (size_t)(end - tail),
				 strchr("*?[\\", *pattern) ? 0 : *pattern };
}

static void table_release(struct table *table)
{
	for (size_t i = 0; i < ARRAY_LEN(table->by_last_byte); i++)
		free(table->by_last_byte[i].items);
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

static bool is_in_bucket(const struct bucket *bucket, const char *name, size_t len)
{
	for (size_t i = 0; i < bucket->len; i++)
		if (match(&bucket->items[i], name, len))
			return true;
	return false;
}

static bool is_marker(const void *context, const char *name, size_t len)
{
	const struct bucket *buckets = ((const struct table *)context)->by_last_byte;

	return is_in_bucket(&buckets[(unsigned char)name[len - 1]], name, len) ||
	       is_in_bucket(&buckets[0], name, len);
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

static void detect(const struct bucket *bucket, const char *root, const char *name)
{
	for (size_t i = 0; i < bucket->len; i++) {
		struct preset *preset = bucket->items[i].preset;
		const char *matched = preset->dirs.len < PRESET_MAX_DIRS
					      ? match(&bucket->items[i], name, strlen(name))
					      : NULL;

		if (!matched || !is_projects_own(name))
			continue;
		AUTO_FREE char *path = path_join(root, name);
		if (!file_exists(path))
			continue;
		if (!preset->detected)
			preset->marker = xstrdup(name);
		preset->detected = true;
		path[strlen(path) - strlen(matched) - 1] = '\0';
		strv_add_new(&preset->dirs, path);
	}
}

void markers_detect_tracked(struct presets *presets, const struct repo *repo)
{
	AUTO(table_release) struct table table = { 0 };
	AUTO_INDEX struct index index = { .wants = is_marker, .context = &table };

	PRESETS_EACH(preset, presets)
		SETTINGS_EACH(marker, &preset->settings, KEY_MARKER)
			table_add(&table, preset, marker->value);
	tracked_load(&index, repo);
	for (size_t i = 0; i < index.len; i++) {
		const char *name = index.entries[i].name;

		if (!*name)
			continue;
		detect(&table.by_last_byte[(unsigned char)name[strlen(name) - 1]], repo->root,
		       name);
		detect(&table.by_last_byte[0], repo->root, name);
	}
}
