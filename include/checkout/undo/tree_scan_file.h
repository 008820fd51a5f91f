#pragma once

/* What the walk in tree_scan.c shares with tree_scan_file.c, which decides about content. */

#include "checkout/git/ignore.h"
#include "checkout/undo/tree_scan.h"

/* An ignored file or tree beyond these is left out. */
#define LARGE_IGNORED_BYTES (8 * MIB)
#define LARGE_IGNORED_FILES 1000

/* What an entry inherits from the directories above it. */
struct scan_context {
	int depth;
	size_t git_len;		   /* in a git directory: how much of the path names that */
	const struct index *index; /* of the nearest checkout */
	size_t checkout_len;	   /* how much of the path names that, with the slash */
	bool index_is_saved;
	const struct ignore *ignore;
	bool ignored;
	bool measured;	 /* in an ignored tree whose size has been judged */
	bool only_known; /* in a large one, of which scan->known has a part */
	bool obeyed;	 /* git would take it for config or a hook */
	bool ruled;	 /* the plan may have a rule for it */
	bool hidden;
	uint8_t flags;

	/* Not inherited: the entry itself in scan->known and in the index, or NULL. */
	const struct entry *known;
	const struct index_entry *tracked;
};

/* Completes the entry of a file or a link, whose path, role and status are set. */
void tree_scan_file(struct tree_scan *scan, struct entry *entry, const struct scan_context *context,
		    int dir, const char *name, struct stat *st);

/* Counts ignored files towards the bound on all of them. False if they do not fit. */
bool tree_scan_admit_ignored(struct tree_scan *scan, size_t files, uint64_t bytes);

/* A digest of what an index stages. It is never 0. */
uint64_t tree_scan_digest_index(const struct index *index);

/* Gives the packs that were linked their ids. */
void tree_scan_settle_links(struct tree_scan *scan);
