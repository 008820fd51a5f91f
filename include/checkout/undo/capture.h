#pragma once

/* Reads one file or link of a checkout into its entry. */

#include <sys/stat.h>

#include "checkout/undo/snapshot.h"

/* Sets what an entry has from stat(). */
void capture_stat(struct entry *entry, const struct stat *st);

/*
 * Sets the entry's id, and with `keep` stores its content. `st` becomes the file's status after
 * the reading. With `unlock`, a file that its owner cannot read is made readable for the while.
 * Fails as content_read() does; only CONTENT_UNWRITABLE fills err.
 */
int capture(struct entry *entry, int dir, const char *name, struct stat *st, bool keep, bool unlock,
	    struct store *store, struct error *err);
