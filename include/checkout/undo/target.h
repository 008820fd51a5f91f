#pragma once

/* What `changes` and `undo` are about: one save of this worktree, and the paths that were named. */

#include "checkout/undo/keep_reasons.h"

struct undo_target {
	struct undo_setup setup;
	const char *cwd;
	struct store store;
	struct saves saves;
	const struct save *save;
	const struct save *resumed; /* an undo of it that was cut off, or NULL */
	struct changes changes;
	struct selection selection;
};

/* Lists the saves of the checkout, which may have lost its `.git`. */
int undo_target_open(struct undo_target *target, struct order *order, struct error *err);

/* Chooses the save. The first word is RUN unless `are_paths`. Returns the other words, or NULL. */
const char *const *undo_target_choose(struct undo_target *target, const char *const *words,
				      bool are_paths, struct error *err);

/* Compares, and decides what an undo of those paths and refs would do. */
int undo_target_compare(struct undo_target *target, const char *const *words, struct error *err);
