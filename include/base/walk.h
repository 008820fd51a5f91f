#pragma once

/*
 * Walks a tree, depth first. It goes by descriptors and follows no link, so whoever can write the
 * tree cannot lead it elsewhere. It does not recurse, and keeps few descriptors at any depth.
 *
 *	AUTO_WALK struct walk walk = { 0 };
 *
 *	walk_open(&walk, fd, path);
 *	while (walk_next(&walk))
 *		if (walk_is_dir(&walk))
 *			walk_enter(&walk);
 */

#include "base/file.h"

struct walk {
	/* Options, which may all be zero. */
	int (*order)(const void *, const void *); /* sorts a directory's names, for qsort() */
	size_t limit;				  /* the most names to read in all */
	bool opens_closed;			  /* see walk_enter() */
	bool revisits; /* a directory comes again after its entries, with `is_leaving` */

	/* The current entry. Entering it leaves only `path` valid. */
	int dir;
	const char *name;
	struct buf path;
	size_t depth; /* 1 for the entries of the top directory */
	bool is_leaving;

	bool is_over_limit; /* some names were not read */

	/* Private. */
	struct walk_level *levels;
	int top_dir;
	size_t names_read;
};

#define AUTO_WALK AUTO(walk_release)

/* Makes a name in `dir` the current entry. Both must outlive the walk. `path` only labels it. */
void walk_start(struct walk *walk, int dir, const char *name, const char *path);

/* Starts inside an open directory, as walk_enter_fd() enters one. */
bool walk_open(struct walk *walk, int fd, const char *path);

/*
 * Lists the current entry, so that its entries come next. Sets errno if it cannot.
 *
 * A directory that we cannot both list and search is closed, and fails with EACCES. With
 * `opens_closed` it gets those permissions instead, until the walk leaves it.
 */
bool walk_enter(struct walk *walk);

/*
 * The same for a directory that the caller has opened, such as the target of a link that it has
 * judged. The walk takes the descriptor. A negative one fails, and leaves errno as it is.
 */
bool walk_enter_fd(struct walk *walk, int fd);

/* The same, but unless `names` is NULL it takes those for the entries, and lists nothing. */
bool walk_enter_known(struct walk *walk, int fd, const struct strv *names);

/* Whether the directory that was just entered has a name. */
bool walk_has(const struct walk *walk, const char *name);

/* Goes to the next entry. Returns false at the end. */
bool walk_next(struct walk *walk);

/* These describe the current entry itself, and not what it links to. */
bool walk_is_dir(const struct walk *walk);
bool walk_stat(const struct walk *walk, struct stat *st);

void walk_release(struct walk *walk);

/* The room that a tree takes, with a share for each hard link. What is closed is not counted. */
uint64_t walk_count_bytes(const char *dir);

/* The functions may be called by several threads at once. */
struct walk_visitor {
	/* Returns whether to enter the entry. Its `depth` means nothing. */
	bool (*visit)(void *context, const struct walk *walk);
	/* For a directory that could not be entered, with errno set. */
	void (*fail)(void *context, const char *path);
	void *context;
};

/* Visits the entries below `top`, which may be a link, in no order. A large tree gets threads. */
void walk_in_threads(const char *top, const struct walk_visitor *visitor);
