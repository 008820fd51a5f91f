#pragma once

/* What the walk in survey.c shares with survey_file.c, which decides about content. */

#include "repo/ignore.h"
#include "undo/survey.h"

/* An ignored file or tree beyond these is left out. */
#define LARGE_IGNORED_BYTES (8 * MIB)
#define LARGE_IGNORED_FILES 1000

/* What an entry inherits from the directories above it. */
struct context {
	int depth;
	size_t git_len;		   /* in a git directory: how much of the path names that */
	const struct index *index; /* of the nearest checkout */
	size_t checkout_len;	   /* how much of the path names that, with the slash */
	bool index_is_saved;
	const struct ignore *ignore;
	bool ignored;
	bool measured;	 /* in an ignored tree whose size has been judged */
	bool only_known; /* in a large one, of which survey->known has a part */
	bool obeyed;	 /* git would take it for config or a hook */
	bool ruled;	 /* the plan may have a rule for it */
	bool hidden;
	uint8_t flags;

	/* Not inherited: the entry itself in survey->known and in the index, or NULL. */
	const struct entry *known;
	const struct index_entry *tracked;
};

/* Completes the entry of a file or a link, whose path, role and status are set. */
void survey_file(struct survey *survey, struct entry *entry, const struct context *context, int dir,
		 const char *name, struct stat *st);

/* Counts ignored files towards the bound on all of them. False if they do not fit. */
bool survey_admit_ignored(struct survey *survey, size_t files, uint64_t bytes);

/* A digest of what an index stages. It is never 0. */
uint64_t survey_digest_index(const struct index *index);

/* Gives the packs that were linked their ids. */
void survey_settle_links(struct survey *survey);
