#pragma once
/* Replacing one name of a hard-linked file by a copy, in one step. */

#include "checkout/guard/dirtree.h"

/* A copy is named this, and a number, until it is complete. No user's file has such a
 * long number by chance, so what has the name of the next copy may be removed. */
#define COPY_PREFIX ".projbox-copy-"

bool own_copy_is_temporary(const char *name);

enum copy_result {
	COPY_FAILED = -1,
	COPY_NEEDLESS, /* the name no longer leads to that file, or is its only one */
	COPY_IN_USE,   /* the file is being written, and a copy would miss the rest */
	COPY_MADE,
};

struct linked_name {
	char *path;
	struct dirnode *dir; /* valid until the tree's next update */
	dev_t device;
	ino_t inode, dir_inode;
	nlink_t links;
	uint64_t bytes; /* on disk */
	int64_t ctime_ns;
	enum copy_result result;
	int64_t mtime_ns; /* when it was copied */
};

struct copier {
	struct scan_access *scan;
	uint64_t bytes_left;  /* to be copied, with the file at hand */
	dev_t without_clones; /* the last file system that could not make one */
};

/*
 * The copy is a clone where the file system has them, and keeps the mode, owner, times and
 * extended attributes. Without clones it fails unless there is room for all that is left.
 */
enum copy_result own_copy_make(struct copier *copier, struct linked_name *name, struct error *err);

/* Keeps two runs from copying the same file. Closing the result unlocks. */
int own_copy_lock(const struct guard *guard);
