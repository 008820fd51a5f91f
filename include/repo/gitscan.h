#pragma once

/*
 * A reader of git's config syntax, for files that are edited or that the agent wrote. Unlike
 * libgit2's, it says where each entry lies, and no text can make it slow or fill the memory.
 */

#include "repo/gitconfig.h"

/* Zero it, set text, and call gitscan_next(). The other fields describe the last item read. */
struct gitscan {
	const struct buf *text;
	bool is_heading;    /* or else it is an entry */
	struct buf section; /* as it starts a key, with the final dot */
	struct buf key, value;
	size_t start, end; /* without the indentation, a comment or the newline */
	size_t comments;   /* how many lie before it */
	size_t items, key_bytes;
};

#define AUTO_GITSCAN AUTO(gitscan_release)

/* Returns 1 for a heading or an entry, 0 at the end of the text, and -1 with err set. */
int gitscan_next(struct gitscan *scan, struct error *err);
void gitscan_release(struct gitscan *scan);

/* Appends all the entries of text, as gitconfig_parse() does. */
int gitscan_parse(struct gitconfig *config, const struct buf *text, struct error *err);
