#pragma once

/* What the supervisor tells a process that works on the saves. run/saves_process.c is its side. */

#include "checkout/orders.h"

struct undo_setup {
	struct checkout checkout;
	const char *store_dir;
	const char *excludes; /* the user's own ignore file */
	const char *git;      /* NULL if there is none that can be trusted */
	const char *library_path;
	bool has_alternates; /* it may read all of them that it will be allowed to */
};

void undo_setup_from_order(struct undo_setup *setup, struct order *order);

struct save;

/*
 * A reader wrote the save's record, and may have been hijacked. This fails unless the record is of
 * the supervisor's checkout, and gives it the supervisor's ignore file.
 */
int undo_setup_adopt(const struct undo_setup *setup, struct save *save, struct error *err);
