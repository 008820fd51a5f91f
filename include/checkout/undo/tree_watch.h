#pragma once

/*
 * Tells a scan which directories it must list again. It watches them where it can, and otherwise
 * looks at each file's status. Paths are as entries have them.
 */

#include "checkout/undo/saves.h"

struct tree_watch {
	const struct undo *undo;
	int events;	 /* readable once something has changed; -1 if the tree is not watched */
	size_t most;	 /* watches */
	json_t *watched; /* the path for each watch's number */
	json_t *dirty;	 /* its keys are the marked paths, and all above them */
	bool has_begun;
	bool has_missed; /* some events were lost */
};

void tree_watch_init(struct tree_watch *watch, const struct undo *undo, size_t most);

/* Starts watching, unless it has tried. Closing watches is slow, so a short run never calls it. */
void tree_watch_begin(struct tree_watch *watch, const struct snapshot *last);

/* Call it before a directory is listed. The watch lasts until the first change. */
void tree_watch_add(struct tree_watch *watch, const char *dir);

/* Has the next scan look at a file or a directory again. */
void tree_watch_mark(struct tree_watch *watch, const char *path);

/*
 * Marks what has changed since `last` was listed. With `is_thorough` it does not rely on events,
 * which miss a write through a mapping, through a hard link or from another machine.
 */
void tree_watch_collect(struct tree_watch *watch, struct snapshot *last, bool is_thorough);
