#pragma once

/* What `changes` and `undo` are about: one save of this worktree, and the paths that were named. */

#include "checkout/undo/keep_reasons.h"

struct undo_target {
	struct repo repo;
	struct state state;
	struct store store;
	struct saves saves;
	const struct save *save;
	const struct save *resumed; /* an undo of it that was cut off, or NULL */
	struct changes changes;
	struct selection selection;
};

#define AUTO_UNDO_TARGET AUTO(undo_target_release)
#define UNDO_TARGET_INIT                                                                           \
	{                                                                                          \
		.store = STORE_INIT                                                                \
	}

/* Finds the checkout, which may have lost its `.git`, and lists its saves. */
int undo_target_open(struct undo_target *target, struct error *err);

/* Chooses the save. The first word is RUN unless `are_paths`. Returns the other words, or NULL. */
char **undo_target_choose(struct undo_target *target, char **words, bool are_paths,
			  struct error *err);

/* Compares, and decides what an undo of those paths and refs would do. */
int undo_target_compare(struct undo_target *target, char **words, struct error *err);

void undo_target_release(struct undo_target *target);
