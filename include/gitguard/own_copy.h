#pragma once
/* Replacing one name of a hard-linked file by a copy, in one step. */

#include "gitguard/context.h"

struct linked_name {
	char *path;
	dev_t device;
	ino_t inode, dir_inode;
	nlink_t links;
	off_t size;
	bool unsettled;
};

struct copier {
	struct pass *pass;
	uint64_t bytes_left;  /* to be copied, with the file at hand */
	dev_t without_clones; /* the last file system that could not make one */
};

/*
 * The copy is a clone where the file system has them, and keeps the mode, owner, times and
 * extended attributes. Without clones it fails unless there is room for all that is left. Returns
 * 1, or 0 if the name no longer needs a copy or the file was being written.
 */
int own_copy_make(struct copier *copier, const struct linked_name *name, struct error *err);
