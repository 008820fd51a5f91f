#pragma once

/* Makes a run's checkpoints. It keeps the last one in memory, and lists only what has changed. */

#include "checkout/undo/tree_scan.h"
#include "checkout/undo/trim.h"

struct recorder {
	/* Set these first: the save's run and command, and all but the watch of `saving`. */
	struct undo undo;
	struct save save;
	struct saving saving;
	struct trim trim;

	struct tree_scan scan;
	struct snapshot last;
	uint64_t trimmed_bytes; /* the run's stored bytes after the last trim */
};

/* Saves the launch, and tells the supervisor of each enum save_stage. */
int recorder_begin(struct recorder *recorder, struct error *err);

/*
 * Records a checkpoint if anything has changed, and then returns 1. `next` gives its kind, author
 * and call. `is_thorough` is tree_watch_collect()'s.
 */
int recorder_add(struct recorder *recorder, struct checkpoint next, bool is_thorough,
		 struct error *err);

/* Thins and trims if that is due. It may be slow, so let nobody wait for it. */
void recorder_tidy(struct recorder *recorder);
