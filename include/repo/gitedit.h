#pragma once

/* Edits the text of a git config file, in linear time, and leaves the rest of it as it is. */

#include "repo/gitconfig.h"

/*
 * Appends to out the text without the entries whose key and value are in `removed`, and with the
 * `added` ones. Each goes where git would put it: after its key's last value, or else at the end
 * of its section. Comments stay. A heading goes when it is left with no entry and no comment.
 *
 * Fails, and appends nothing, if git cannot read the text, if the text lacks an entry of
 * `removed`, or if the result does not read back as intended.
 */
int gitedit_apply(struct buf *out, const struct buf *text, const struct gitconfig *removed,
		  const struct gitconfig *added, struct error *err);

/* The same, so that each key of `changes` has the values given there and no others. */
int gitedit_set(struct buf *out, const struct buf *text, struct gitconfig *changes,
		struct error *err);
