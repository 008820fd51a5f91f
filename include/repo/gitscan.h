#pragma once

/*
 * A parser of git's config syntax that reports each entry's position. libgit2's does not, and is
 * open to denial of service: hash collisions make it take minutes, and a small file can exhaust
 * memory.
 */

#include "repo/gitconfig.h"

/* Zero it, set text, and call gitscan_next(). The other fields describe the last item read. */
struct gitscan {
	const struct buf *text;
	bool is_heading;    /* or else it is an entry */
	struct buf section; /* as it starts a key, with the final dot */
	struct buf key, value;
	size_t start, end; /* without the indentation, a comment or the newline */
	size_t items, key_bytes;
};

#define AUTO_GITSCAN AUTO(gitscan_release)

/* Returns 1 for a heading or an entry, 0 at the end of the text, and -1 with err set. */
int gitscan_next(struct gitscan *scan, struct error *err);
void gitscan_release(struct gitscan *scan);
