#pragma once

/*
 * Keeps a store within `keep` and `size`. Old versions of large files go first, then the saves of
 * runs that changed nothing, only ignored files, or more. One that holds a loss goes last.
 */

#include "checkout/undo/store.h"

struct trim {
	size_t keep;
	uint64_t size;
	const char *run; /* the caller's, whose save stays */

	/* What the last trim that freed anything left. */
	uint64_t bytes, bytes_of_run;
};

/* Until this process ends or calls it again with `is_live` off, no trim touches the run's save. */
void trim_note_live(const struct store *store, const char *run, bool is_live);

/*
 * Unless `must_free`, it frees content only if a save that went had some of its own. It does
 * nothing while another process holds the store, and leaves it not held. Returns whether it freed
 * any.
 */
bool trim_store(struct trim *trim, struct store *store, bool must_free);
