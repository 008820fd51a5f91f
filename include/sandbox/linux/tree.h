#pragma once

/*
 * Mount operations on the sandbox's file tree. They work on descriptors and follow no link, so a
 * running agent cannot steer them. They return -1 with errno set.
 */

#include <linux/mount.h>
#include <sys/stat.h>

#include "base/mem.h"

#define TREE_WRITABLE (MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV)
#define TREE_READ_ONLY (TREE_WRITABLE | MOUNT_ATTR_RDONLY)
#define TREE_DEVICE (MOUNT_ATTR_NOSUID | MOUNT_ATTR_RDONLY)

struct tree {
	int root;
	int stock; /* a directory, out of the agent's reach, of things to mount over others */
};

/* An O_PATH descriptor for an absolute path below root. If the path ends in a link, of the link. */
int tree_open(int root, const char *path);

/* A detached copy of `name` in dir, or with "" of dir itself, and of the mounts below it. */
int tree_clone(int dir, const char *name, unsigned attributes);

/* A new, detached file system. `options` are pairs of name and value, ending with NULL. */
int tree_create(const char *type, const char *const *options, unsigned attributes);

/* Mounts a detached tree on `name` in dir, or with "" on dir itself. A mount of -1 just fails. */
int tree_attach(int mount, int dir, const char *name);

/* tree_clone(), then tree_attach() on target. */
int tree_bind(int dir, const char *name, unsigned attributes, int target);

int tree_make_read_only(int mount);
int tree_make_read_only_below(int mount); /* every mount below it, but not itself */
bool tree_is_mount(int fd);

/* Fills the stock with what tree_mask() and tree_redirect() need. */
int tree_fill_stock(const struct tree *tree);

/* Covers target with an empty thing of its own kind that nobody may open. */
int tree_mask(const struct tree *tree, int target);

/* Covers a file with a symbolic link to `to`. */
int tree_redirect(const struct tree *tree, int target, const char *to);
