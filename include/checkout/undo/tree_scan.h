#pragma once

/*
 * Makes a snapshot of a checkout. It follows no link, runs nothing, and believes the index only
 * about a file whose bytes have the id that the index gives. scan_steps.h has the design.
 */

#include <stdatomic.h>

#include "checkout/undo/saves.h"
#include "plan/plan.h"

/* For the scan at a launch, which stores all that git does not have. */
struct launch_scan {
	const struct plan *plan;
	uint64_t size;			   /* the most that it may store */
	bool alone;			   /* no other run of the repository is live */
	const _Atomic int64_t *started_ns; /* when the command started, by the files' clock; or 0 */
};

struct tree_scan {
	struct snapshot *snapshot;
	struct undo *undo;
	const struct snapshot *cache;	  /* an earlier one, whose ids hold for unchanged stamps */
	const struct launch_scan *launch; /* or NULL */
	/* After a launch, the snapshot to compare with. Paths that it omitted are skipped. */
	const struct snapshot *before;
	bool stores_refs; /* after a launch, HEAD and the refs are still stored */
	struct error *err;

	/* Private, and kept until the process ends. */
	int64_t began_ns;
	uint64_t stored_bytes, ignored_bytes;
	size_t ignored_files;
	json_t *indexes; /* the digest of each index that the snapshot has, by its path */
	json_t *counted; /* the ids of the large files in stored_bytes */
	size_t *linked_packs, linked_count; /* positions of entries that are still to be read */
	bool failed;
};

/* The three parts of a scan, in order. The last reads the packs that the others only linked. */
int tree_scan_git_dir(struct tree_scan *scan);
int tree_scan_worktree(struct tree_scan *scan);
int tree_scan_finish(struct tree_scan *scan);
