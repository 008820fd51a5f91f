#pragma once

/* What `changes` and `undo` are about: one save of this worktree, and the paths that were named. */

#include "undo/holds.h"

struct subject {
	struct repo repo;
	struct state state;
	struct store store;
	struct saves saves;
	const struct save *save;
	const struct save *resumed; /* an undo of it that was cut off, or NULL */
	struct changes changes;
	struct selection selection;
};

#define AUTO_SUBJECT AUTO(subject_release)
#define SUBJECT_INIT                                                                               \
	{                                                                                          \
		.store = STORE_INIT                                                                \
	}

/* Finds the checkout, which may have lost its `.git`, and lists its saves. */
int subject_open(struct subject *subject, struct error *err);

/* Chooses the save. The first word is RUN unless `are_paths`. Returns the other words, or NULL. */
char **subject_choose(struct subject *subject, char **words, bool are_paths, struct error *err);

/* Compares, and decides what an undo of those paths and refs would do. */
int subject_compare(struct subject *subject, char **words, struct error *err);

void subject_release(struct subject *subject);
