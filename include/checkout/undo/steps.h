#pragma once

/* Walks a save from checkpoint to checkpoint. A step is the changes between two. */

#include "checkout/undo/changes.h"

struct step {
	const struct checkpoint *from, *to; /* `to` is NULL for a step to the present */
	struct snapshot state;		    /* the checkout at the last checkpoint so far */
	struct file_change *files;
	size_t count;
	bool changes_refs; /* their files, at least */

	/* If set, it says whether a step that has come to `to` goes on to the next checkpoint. */
	bool (*goes_on)(const struct step *step, const void *context);
	const void *context;

	/* Private. */
	const struct save *save;
	const struct store *store;
	struct snapshot before, after;
};

#define AUTO_STEP AUTO(step_release)

int step_start(struct step *step, const struct store *store, const struct save *save,
	       const struct checkpoint *from, struct error *err);

/*
 * Returns 1 for a step, or 0 after the last. Unless `present` is NULL, that is the one from the
 * newest checkpoint to its `now`, and it gets its `gone_objects`.
 */
int step_next(struct step *step, struct changes *present, struct error *err);

void step_release(struct step *step);
