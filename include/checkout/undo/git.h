#pragma once

/*
 * Asks the user's git about refs and objects, since only git knows all of their formats. It never
 * sees the repository's config or hooks, nor the user's: it gets a git directory that we made, a
 * view, with links to the refs. The caller frees each path that these functions return.
 */

#include "checkout/undo/saves.h"

/*
 * Sends the outside object directories that the checkout borrows from, or did in a snapshot, and
 * returns NEEDS_ALTERNATES. Returns 0 if there are none, or they have been granted.
 */
int git_send_alternates(const struct undo *undo, const struct snapshot *snapshot);

/* These lay out a snapshot's objects as an object directory, and its refs as a common directory. */
char *git_lay_out_objects(const struct undo *undo, const struct snapshot *snapshot,
			  struct error *err);
char *git_lay_out_refs(const struct undo *undo, const struct snapshot *snapshot, struct error *err);

/* Adds an entry to such an object directory, if it is a stored object. */
void git_lay_out_object(const struct undo *undo, const char *dir, const struct entry *entry);

/* What a view shows. Either directory may be NULL. */
struct view_of {
	const char *refs, *objects;
	bool is_reftable;
	bool live_objects; /* the repository's too */
};

char *git_view(const struct undo *undo, struct view_of shown, struct error *err);

/* Runs git with `args` up to NULL, as subprocess_run() does, between two descriptors. */
int git_run(const struct undo *undo, const char *view, const char *const *args, int input,
	    int output, int timeout_ms, struct error *err);

/* A file to be that input, which the caller closes; or -1. `text` may be NULL. */
int git_input(const struct buf *text);

/* git_run() with the usual timeout. It appends the lines of output, unless `lines` is NULL. */
int git_ask(const struct undo *undo, const char *view, const char *const *args,
	    const struct buf *input, struct strv *lines, struct error *err);

#define GIT_ARGS(...) ((const char *const[]){ __VA_ARGS__, NULL })
