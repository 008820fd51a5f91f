#pragma once

/* A private copy of a checkout, in projbox's state. docs/state.md describes its directory. */

#include "policy/project.h"

#define CLONE_FORMAT 1
#define CLONES_DIR "clones" /* in a repository's directory */
#define CLONE_BRANCHES "refs/heads/projbox/"

/* A copy lasts until the process ends, and is never freed. */
struct clone {
	char *name, *dir;
	char *files;	  /* each file lies below this under the whole path that it came from */
	char *borrowed;	  /* the same for git's and LFS's objects, which a sandbox only reads */
	char *containers; /* Podman's storage */
	json_t *record;	  /* NULL until the copy is made */

	const struct repo *checkout; /* the user's */
	char *root, *common_dir;     /* where the checkout that it came from is now */

	/* For a process that works on the copy: the user's, with the copy's paths and store. */
	struct repo repo;
	struct state state;
};

/* Whether a run with these settings has a copy, and whether sandboxes may start in that. */
bool clone_is_wanted(const struct project *project, const struct settings *settings);
bool clone_may_nest(const struct project *project, const struct settings *settings);

/* Reads a copy's record, if it has been made. It creates nothing. NULL on failure. */
struct clone *clone_open(const struct repo *checkout, const struct state *state, const char *name,
			 struct error *err);

/* The same, but it must have been made. */
struct clone *clone_find(const struct repo *checkout, const struct state *state, const char *name,
			 struct error *err);

/* Appends the names of the copies that have been made. */
void clone_list(struct strv *names, const struct state *state);

/* Fails unless the copy came from the checkout's own worktree, or is yet to be made. */
int clone_check_worktree(const struct clone *clone, struct error *err);

/* Paths in a record are percent-encoded. The caller frees what the second returns. */
void clone_set_path(json_t *object, const char *name, const char *path);
char *clone_get_path(const json_t *object, const char *name);

/* Where a path of the checkout is in the copy, or NULL if it is none. The caller frees it. */
char *clone_locate(const struct clone *clone, const char *path);

/* Where a path of the record is now in the user's checkout. The caller frees it. */
char *clone_origin(const struct clone *clone, const char *recorded);

int clone_save(const struct clone *clone, struct error *err);

/* Takes the lock that a run or a removal holds. Returns its descriptor, or -1. */
int clone_lock(const struct clone *clone, struct error *err);
bool clone_is_running(const struct clone *clone);

/* The caller holds that lock. */
int clone_remove(const struct clone *clone, struct error *err);
