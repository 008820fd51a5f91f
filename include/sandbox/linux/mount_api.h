#pragma once

/*
 * Mount operations on the sandbox's file tree. They work on descriptors and follow no symbolic
 * link, so a running agent cannot redirect them. They return -1 with errno set.
 */

#include <linux/mount.h>
#include <sys/stat.h>

#include "plan/plan.h"

#define UMOUNT_DETACH 2 /* <sys/mount.h> clashes with <linux/mount.h> in some C libraries */
#define TREE_WRITABLE (MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV)
#define TREE_READ_ONLY (TREE_WRITABLE | MOUNT_ATTR_RDONLY)
#define TREE_DEVICE (MOUNT_ATTR_NOSUID | MOUNT_ATTR_RDONLY)

struct tree {
	const struct plan *plan;
	int root;
	int masks;   /* a tmpfs, unreachable by the agent, for all that it gets read-only from us */
	int scratch; /* the tmpfs of the temporary directories, mounted in that one */
	int host;    /* with granted sockets, the host's tree, mounted in that tmpfs; else -1 */
	int layers;  /* the locked directory of the run's layers; 0 if it has none */
	struct strv added; /* the paths that were granted after the launch */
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

/* Sets and clears attributes. With AT_RECURSIVE in `flags`, also those of the mounts below. */
int mount_api_change(int mount, unsigned set, unsigned clear, unsigned flags);
bool mount_api_is_mount(int fd);

/* Mounts an empty file, directory or socket over target. Unless `is_readable`, it has mode 0. */
int mount_api_mask(const struct tree *tree, int target, bool is_readable);

/* Mounts a read-only file that holds text over a file. */
int mount_api_show_text(const struct tree *tree, int target, const char *text);

/* Mounts a symbolic link to `to` over a file. */
int mount_api_redirect(const struct tree *tree, int target, const char *to);
