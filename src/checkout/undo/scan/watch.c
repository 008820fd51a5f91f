#include "checkout/undo/tree_watch.h"

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

#include "base/dirwatch.h"
#include "base/os.h"

#define MAX_THREADS 8
#define ENTRIES_PER_TURN 2000

void tree_watch_init(struct tree_watch *watch, const struct undo *undo, size_t most)
{
	*watch = (struct tree_watch){ .undo = undo,
				      .events = -1,
				      .most = most,
				      .watched = json_object(),
				      .dirty = json_object() };
}

void tree_watch_add(struct tree_watch *watch, const char *dir)
{
	if (watch->events < 0)
		return;
	AUTO_FREE char *path = undo_locate(watch->undo, dir);
	int number = dirwatch_add(watch->events, path, DIRWATCH_ANY_WRITE);
	bool is_refused = number < 0 && errno != ENOENT && errno != ENOTDIR && errno != EACCES;
	AUTO_FREE char *key = xasprintf("%d", number);

	if (number >= 0)
		json_object_set_new_nocheck(watch->watched, key, json_string_nocheck(dir));
	/* Part of a tree is of no use, and the user's other programs need watches too. */
	if (is_refused || json_object_size(watch->watched) > watch->most)
		fd_close(&watch->events);
}

void tree_watch_begin(struct tree_watch *watch, const struct snapshot *last)
{
	if (watch->has_begun)
		return;
	watch->has_begun = watch->has_missed = true;
	watch->events = dirwatch_open();
	tree_watch_add(watch, "");
	SNAPSHOT_EACH(entry, last)
		if (entry->kind == ENTRY_DIR && !entry->omission)
			tree_watch_add(watch, entry->path);
}

void tree_watch_mark(struct tree_watch *watch, const char *path)
{
	AUTO_FREE char *dir = xstrdup(path);

	json_object_set_new_nocheck(watch->dirty, path, json_true());
	for (char *slash; (slash = strrchr(dir, '/'));) {
		*slash = '\0';
		if (json_object_get(watch->dirty, dir))
			return;
		json_object_set_new_nocheck(watch->dirty, dir, json_true());
	}
}

static void take_event(void *context, int number, const char *name)
{
	struct tree_watch *watch = context;
	AUTO_FREE char *key = xasprintf("%d", number);
	const char *dir = json_string_value(json_object_get(watch->watched, key));

	(void)name;
	watch->has_missed |= number == DIRWATCH_OVERFLOW;
	if (dir)
		tree_watch_mark(watch, dir);
	json_object_del(watch->watched, key);
}

struct survey {
	struct snapshot *last;
	int root;
	atomic_size_t taken;
};

static void survey_entries(void *context)
{
	struct survey *survey = context;
	struct stat st;

	for (size_t first;
	     (first = atomic_fetch_add(&survey->taken, ENTRIES_PER_TURN)) < survey->last->len;)
		for (size_t i = first; i < first + ENTRIES_PER_TURN && i < survey->last->len; i++) {
			struct entry *entry = &survey->last->entries[i];

			if (fstatat(survey->root, entry->path, &st, AT_SYMLINK_NOFOLLOW) < 0 ||
			    file_stamp_of(&st) != entry->seen)
				entry->seen = 0;
		}
}

/* A new name shows in its directory's status, so nothing needs listing. */
static void survey_tree(struct tree_watch *watch, struct snapshot *last)
{
	AUTO_CLOSE int root = os_open_exact(watch->undo->root, OS_READ_DIR);
	struct survey survey = { .last = last, .root = root };
	size_t count = 1, processors = (size_t)sysconf(_SC_NPROCESSORS_ONLN);
	uv_thread_t threads[MAX_THREADS]; /* the first is this one */

	while (count < MAX_THREADS && count < processors && count * ENTRIES_PER_TURN < last->len &&
	       uv_thread_create(&threads[count], survey_entries, &survey) == 0)
		count++;
	survey_entries(&survey);
	while (--count)
		uv_thread_join(&threads[count]);
	SNAPSHOT_EACH(entry, last)
		if (!entry->seen)
			tree_watch_mark(watch, entry->path);
}

void tree_watch_collect(struct tree_watch *watch, struct snapshot *last, bool is_thorough)
{
	if (watch->events >= 0)
		dirwatch_read(watch->events, take_event, watch);
	if (is_thorough || watch->events < 0 || watch->has_missed)
		survey_tree(watch, last);
	watch->has_missed = false;
}
