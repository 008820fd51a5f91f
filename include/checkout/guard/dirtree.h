#pragma once
/*
 * The directories that the agent can write in the checkouts, with what each held when it was last
 * listed. Nobody can forge a directory's change time, so an update lists only those that changed.
 */

#include "checkout/guard/context.h"

enum dir_mark {
	DIR_HAS_DOT_GIT = 1 << 0,
	DIR_MAY_BE_GIT_DIR = 1 << 1,  /* it has HEAD, and `objects` or `commondir` */
	DIR_HAS_SYMLINK = 1 << 2,     /* whose name does not start with `config` */
	DIR_HAS_HARD_LINK = 1 << 3,   /* set by the walk's `file` function */
	DIR_UNSEARCHED = 1 << 4,      /* the agent may get in, and we cannot list it */
	DIR_HAS_DOT_NAME = 1 << 5,    /* of a directory or a link, such as `.hg` */
	DIR_HAS_CONFIG_LINK = 1 << 6, /* a link whose name does */
};

struct dirnode {
	char *name;		  /* a checkout's is its whole path; the top has none */
	struct dirnode *children; /* sorted by name */
	size_t count;
	uint64_t stamp; /* if 0, the next update lists it */
	/* For a closed directory: its stamp at the last listing, and when the next is due. */
	uint64_t closed_stamp;
	int64_t reopen_ns;
	unsigned marks;
	bool changed; /* in the last update: it, or a directory below it */

	/* For the use of struct dirwalk's functions. */
	char *sample; /* the name of one of its files */
	unsigned sample_links;
	int watch;
};

enum dir_advice {
	DIR_COMPARE,  /* list it if its stamp differs */
	DIR_TOUCHED,  /* the same, and count it as changed in any case */
	DIR_UNTOUCHED /* it is known not to have changed */
};

/* The functions may be NULL. */
struct dirwalk {
	struct scan_access *scan;
	/* Comes before each directory is examined. If its parent changed, it may be another one. */
	enum dir_advice (*advise)(void *context, struct dirnode *node, const char *path,
				  bool parent_changed);
	/* For each entry, of a directory that is being listed, that may be a regular file. */
	void (*file)(void *context, struct dirnode *node, const char *path, int dir,
		     const char *name);
	void *context;
	size_t entries;	    /* counts those that were listed */
	int64_t started_ns; /* the last update's start, by os_file_clock_ns() */
};

/* file_stamp_of(), but unchanged by a scan of this process opening and closing the directory. */
uint64_t scan_access_stamp_of(const struct stat *st);

/* Brings the tree, which starts zeroed, up to date for one directory, or else the checkouts. */
void dirtree_update(struct dirnode *top, const char *only, struct dirwalk *walk);

typedef void dirtree_fn(void *context, struct dirnode *node, const char *path);

/* Visits a node at path and those below it, parents first. The top has the path "". */
void dirtree_each(struct dirnode *node, const char *path, bool changed_only, dirtree_fn *visit,
		  void *context);

/* The node for a path, or NULL. */
struct dirnode *dirtree_find(struct dirnode *top, const char *path);

void dirtree_release(struct dirnode *node);

/* A tree between launches. One that is damaged, or was saved with another label, loads as empty. */
void dirtree_load(struct dirnode *top, const char *file, const char *label);
void dirtree_save(struct dirnode *top, const char *file, const char *label);
