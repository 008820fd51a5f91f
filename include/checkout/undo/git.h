#pragma once

/*
 * Asks the user's git about refs and objects, since only git knows all of their formats. It never
 * sees the repository's config or hooks, nor the user's: it gets a git directory that we made, a
 * view, with links to the refs.
 */

#include "checkout/undo/saves.h"

struct git {
	const char *program; /* NULL if there is none */
	struct strv env;
	struct store *store;
	const struct save *save;
	char *objects; /* the saved objects, once git_add_objects() has laid them out */
	size_t views;
};

void git_init(struct git *git, struct store *store, const struct save *save,
	      const struct undo_setup *setup);

/* Appends the outside object directories that the checkout borrows from, or did in a snapshot. */
void git_list_alternates(struct strv *dirs, const struct git *git, const struct snapshot *snapshot);

/* Lets the views that are made from now on read the objects of a snapshot. */
int git_add_objects(struct git *git, const struct snapshot *snapshot, struct error *err);

/* Lays out the refs and HEADs of a snapshot as a common directory. The caller frees its path. */
char *git_lay_out_refs(struct git *git, const struct snapshot *snapshot, struct error *err);

/*
 * Makes a view of the refs in a common directory, or with NULL of none. With `live_objects` it can
 * also read those of the repository. The caller frees its path.
 */
char *git_view(struct git *git, const char *refs_dir, bool reftable, bool live_objects,
	       struct error *err);

/* Runs git with `args` up to NULL, as subprocess_run() does. Its output goes to a descriptor. */
int git_run(const struct git *git, const char *view, const char *const *args,
	    const struct buf *input, int output, int timeout_ms, struct error *err);

/* The same with the usual timeout. It appends the lines of output, unless `lines` is NULL. */
int git_ask(const struct git *git, const char *view, const char *const *args,
	    const struct buf *input, struct strv *lines, struct error *err);

#define GIT_ARGS(...) ((const char *const[]){ __VA_ARGS__, NULL })
