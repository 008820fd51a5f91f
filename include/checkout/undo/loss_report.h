#pragma once

/* Words the losses of a run for the exit report, each with the command that mends it. */

#include "checkout/undo/changes.h"

enum loss_kind {
	LOSS_REPOSITORY,
	LOSS_NESTED,
	LOSS_BRANCH,
	LOSS_STASH,
	LOSS_EDITS,
	LOSS_UNTRACKED,
	LOSS_UNSAVED,
};

/* What a step has destroyed. */
struct loss {
	const struct checkpoint *from; /* NULL if it has proved to be no loss */
	enum loss_kind kind;
	char *name;
	struct id_text content; /* of a file, which is no loss if that is still to be had */
};

struct loss_report {
	const struct changes *changes;
	const struct saves *saves;
	const struct loss *losses;
	size_t count;
};

/* Returns whether any checkpoint has work that was lost. */
bool loss_report_send(const struct loss_report *report);
