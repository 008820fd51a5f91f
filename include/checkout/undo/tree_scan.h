#pragma once

/*
 * Makes a snapshot of a checkout. It follows no link, runs nothing, and believes the index only
 * about a file whose bytes have the id that the index gives. scan_steps.h has the design.
 */

#include "checkout/undo/tree_watch.h"
#include "plan/plan.h"

/* For the scans of a run, which store all that git does not have. */
struct saving {
	const struct plan *plan;
	enum checkpoint_kind kind;   /* after the launch, `cache` must be the checkpoint before */
	uint64_t size, stored_bytes; /* the most that the run may store, and how much it has */
	bool alone;		     /* no other run of the repository was live at the launch */
	struct tree_watch watch;
};

/* A run's is used for scan after scan. Each after the first skips what has not changed. */
struct tree_scan {
	struct snapshot *snapshot;
	struct undo *undo;
	const struct snapshot *cache; /* an earlier one, whose ids hold for unchanged stamps */
	struct saving *saving;	      /* or NULL */
	/* Without that, the snapshot to compare with. Paths that it omitted are skipped. */
	const struct snapshot *before;
	bool stores_refs; /* HEAD and the refs are still stored then */
	struct error *err;

	/* Private, and kept until the process ends. */
	int64_t began_ns;
	json_t *dirty;	 /* the directories to list again, or NULL for all */
	json_t *indexes; /* the digest of each index that the snapshot has, by its path */
	json_t *counted; /* the ids of the large files in stored_bytes */
	struct scan_index *read_indexes;
	struct deferred *deferred;
	size_t deferred_count;
	size_t *linked_packs, linked_count; /* positions of entries that are still to be read */
	bool failed;
};

/* The three parts of a scan, in order. The last reads the packs that the others only linked. */
int tree_scan_git_dir(struct tree_scan *scan);
int tree_scan_worktree(struct tree_scan *scan);
int tree_scan_finish(struct tree_scan *scan);
