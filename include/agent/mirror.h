#pragma once

/*
 * Records which of the user's files have copies in one of the sandbox's directories, so that a
 * copy goes with its source, and an edit of it is kept and reported.
 */

#include "base/json.h"
#include "plan/plan.h"

struct mirror {
	const struct project *project;
	const struct plan *plan;
	const char *base; /* the directory */
	char *path;	  /* of the record */
	json_t *before, *copies;
};

/* Reads the record, and sets aside the copies that were edited and are about to be replaced. */
void mirror_open(struct mirror *mirror, const struct project *project, const struct plan *plan,
		 const char *base);

/* Records a copy that `key` makes. Returns whether its `digest`, which may be NULL, is new. */
bool mirror_add(struct mirror *mirror, const char *to, const char *from, enum key_id key,
		const char *digest);

/* Notes that a copy was just written, or found to be current. */
void mirror_stamp(struct mirror *mirror, const char *to);

/* Removes the copies whose source has gone. Those that hold a merge are only appended. */
void mirror_prune(struct mirror *mirror, struct strv *merged);

/* Stores the record, and releases the rest. */
int mirror_close(struct mirror *mirror, struct error *err);
