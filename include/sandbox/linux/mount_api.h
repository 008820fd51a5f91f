#pragma once

/*
 * Mount operations on the sandbox's file tree. They work on descriptors and follow no symbolic
 * link, so a running agent cannot redirect them. They return -1 with errno set.
 */

#include <linux/mount.h>
#include <sys/stat.h>

#include "base/mem.h"

#define UMOUNT_DETACH 2 /* <sys/mount.h> clashes with <linux/mount.h> in some C libraries */
#define TREE_WRITABLE (MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV)
#define TREE_READ_ONLY (TREE_WRITABLE | MOUNT_ATTR_RDONLY)
#define TREE_DEVICE (MOUNT_ATTR_NOSUID | MOUNT_ATTR_RDONLY)

struct tree {
	int root;
	int masks;   /* a tmpfs, unreachable by the agent, that holds the masks to mount */
	int scratch; /* the tmpfs of the temporary directories, mounted in that one */
	int host;    /* with granted sockets, the host's tree, mounted in that tmpfs; else -1 */
};

/* Opens an absolute path below root with O_PATH. A final symbolic link is itself opened. */
int mount_api_open(int root, const char *path);

/* A detached copy of `name` in dir, or with "" of dir itself, and of the mounts below it. */
int mount_api_clone(int dir, const char *name, unsigned attributes);

/* A new, detached file system. `options` are pairs of name and value ("" for a flag), then NULL. */
int mount_api_create(const char *type, const char *const *options, unsigned attributes);

/* Mounts a detached tree on `name` in dir, or with "" on dir itself. A mount of -1 just fails. */
int mount_api_attach(int mount, int dir, const char *name);

/* mount_api_clone(), then mount_api_attach() on target. */
int mount_api_bind(int dir, const char *name, unsigned attributes, int target);

int mount_api_make_read_only(int mount);
int mount_api_make_read_only_below(int mount); /* every mount below it, but not itself */
bool mount_api_is_mount(int fd);

/* Creates the empty file, directory and socket that mount_api_mask() mounts. */
int mount_api_create_masks(const struct tree *tree);

/* Masks target: mounts over it an empty file, directory or socket of mode 0. */
int mount_api_mask(const struct tree *tree, int target);

/* The same with an empty file or directory that can be read. */
int mount_api_blank(const struct tree *tree, int target);

/* Mounts a symbolic link to `to` over a file. */
int mount_api_redirect(const struct tree *tree, int target, const char *to);
