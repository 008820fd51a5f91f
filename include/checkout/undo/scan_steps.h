#pragma once

/*
 * The steps of a scan, each a file in scan/. An entry passes through them in one direction:
 *
 *	list.c      walks the tree, and hands each entry on;
 *	classify.c  says what it is to git and to the plan, and whether it is left out;
 *	store.c     for a checkpoint, saves the content of a file that git does not have;
 *	compare.c   otherwise, reads a file that may differ from the save.
 *
 * An entry takes every step before the next is listed, since git may be at work meanwhile. Only
 * the storing of content that has the least claim to room waits until all is listed.
 */

#include <stdatomic.h>
#include <uv.h>

#include "base/walk.h"
#include "checkout/git/ignore.h"
#include "checkout/undo/tree_scan.h"

#define SCAN_MAX_DEPTH 100

/* A large index takes longer to read than a tool call should wait, so it is kept. */
struct scan_index {
	struct scan_index *next;
	char *git_dir, *top; /* the second is its worktree's entry, or NULL */
	struct index index;
	uint64_t stamp, digest;
	int64_t checked_ns; /* `began_ns` of the last scan that used it */
};

/* The worktree, or a submodule or other repository in it. */
struct scan_checkout {
	const struct index *index;
	size_t path_len;     /* how much of a path names it, with the slash */
	bool index_is_saved; /* the snapshot has this very index */
};

/* What a directory passes on to its entries, besides its entry's `git_len` and `flags`. */
struct inherited {
	const struct scan_checkout *checkout; /* the nearest, or NULL */
	const struct ignore *ignore;
	uint32_t context; /* a digest of those two */
	bool is_ignored, is_rebuildable;
	bool is_obeyed;	    /* git would take it for config or a hook */
	bool may_have_rule; /* in the plan */
};

/* An entry on its way through the steps. */
struct scan_item {
	struct entry entry;
	struct stat st;
	struct inherited inherited;
	/* The same path elsewhere, or NULL. */
	const struct entry *before; /* in the snapshot to compare with, or the checkpoint before */
	const struct entry *cached; /* only if the file has not changed since */
	const struct index_entry *tracked;
	bool is_known; /* scan_ahead_find() gave `cached`, so `st` has only a mode and a size */
};

struct scan_ahead {
	const struct tree_scan *scan;
	uv_thread_t thread;
	bool is_running;
	atomic_bool is_stopped;
	atomic_size_t done; /* entries of the cache */
};

/* For a launch in a large worktree; otherwise these do nothing. */
void scan_ahead_start(struct scan_ahead *ahead, const struct tree_scan *scan);
void scan_ahead_stop(struct scan_ahead *ahead);

/* The cache's entry for a file that was found unchanged since the scan began, or NULL. */
const struct entry *scan_ahead_find(struct scan_ahead *ahead, const char *path);

/* A directory that the scan is in. */
struct scan_dir {
	struct entry entry; /* its path is borrowed */
	struct inherited inherited;
	bool has_dot_git, has_head, has_gitignore;
	bool is_loaded; /* the two below have been read, if it has them */
	struct scan_checkout checkout;
	struct ignore ignore;
};

/* For the directory that the walk has just entered. `dir` starts zeroed, or as an earlier one. */
void classify_dir(struct scan_dir *dir, const struct scan_item *item, const struct walk *walk);
void scan_dir_release(struct scan_dir *dir);

/* Completes an item that has only its path and `st`. False if a snapshot does not list it. */
bool classify_entry(struct tree_scan *scan, struct scan_item *item, struct scan_dir *parent,
		    const struct walk *walk);

/* Once a file's id is known: tells a clean one from a modified one, and whether git has it. */
void classify_content(struct scan_item *item);

/* These set the id and the place of a file or a link, or else its omission. */
void scan_store(struct tree_scan *scan, struct scan_item *item, const struct walk *walk);
void scan_compare(struct tree_scan *scan, struct scan_item *item, const struct walk *walk);

/* Stores what scan_store() put off, as far as there is room. */
void scan_store_deferred(struct tree_scan *scan);

/* Whether a change to a file could leave its stamp as it is. */
bool scan_is_racy(const struct tree_scan *scan, const struct stat *st);

/* Whether it is for a checkpoint after the launch. */
bool scan_is_mid_run(const struct tree_scan *scan);

/* Reads the packs that scan_store() only linked. */
void scan_store_finish(struct tree_scan *scan);
