#pragma once

/* The refs and the stash of a snapshot, whatever files hold them, and how they have changed. */

#include "checkout/undo/changes.h"

/* Begins the key of a stash entry, which goes on with its id. No ref's name has a space. */
#define STASH_KEY "stash "

/* If git cannot read them, the result is empty and not `readable`. That is no error. */
int refs_read(struct refs *refs, struct changes *changes, const struct snapshot *snapshot,
	      struct error *err);

/* The same, at a checkpoint of any save. */
int refs_read_at(struct refs *refs, struct changes *changes, const struct save *save,
		 const struct checkpoint *checkpoint, struct error *err);

/* The value of a key, as struct ref_change has it, or NULL. */
const char *refs_get(const struct refs *refs, const char *key);

/* The branch that HEAD names, or NULL. */
const char *refs_branch(const struct refs *refs);

/* Appends the keys whose values differ. */
void refs_diff(struct strv *keys, const struct refs *before, const struct refs *after);

/* Appends a line for git's --stdin for each ref that has an id. */
void refs_add_tips(struct buf *input, const struct refs *refs, const char *prefix);

/* Appends the change of a key from `before` to its present value. */
struct ref_change *refs_add_change(struct changes *changes, const char *key, const char *before);

/* Sets `lost` and `is_part` of each change. */
void refs_find_lost(struct changes *changes);

/* Sets `elsewhere` and `is_own`, and whether there are other worktrees. */
void refs_find_owners(struct changes *changes);
