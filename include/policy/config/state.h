#pragma once

/* projbox's state directories. docs/state.md describes their layout and format version. */

#include "repo/repo.h"

#define STATE_FORMAT 1
#define STORE_DIR "undo" /* of the saves, in a repository's directory */
#define SYSTEM_CONFIG_DIR "/etc/projbox"

/* Symbolic links are resolved in every path except config_dir. */
struct state {
	char *config_dir;	     /* $XDG_CONFIG_HOME/projbox */
	char *root;		     /* $XDG_STATE_HOME/projbox */
	char *dir;		     /* this repository's, below root */
	char *cache_root;	     /* $XDG_CACHE_HOME/projbox */
	char *cache;		     /* this repository's, below cache_root */
	char *common_dir, *identity; /* of the repository; the second may be NULL */
};

/* The caller frees it. */
char *state_config_dir(const char *home);

/* Works out the paths and checks the format version. It creates nothing. */
int state_open(struct state *state, const struct repo *repo, struct error *err);

/* The same without a checkout, for the paths that do not depend on one. */
int state_open_shared(struct state *state, struct error *err);

/*
 * repo_open() and state_open(), but it also finds a checkout that has lost its `.git`, by the note
 * that each launch leaves. Then repo has only its paths. Release it whatever the result.
 */
int state_open_even_if_lost(struct state *state, struct repo *repo, struct error *err);

/* Leaves that note. The git directory that is there now, even a restored one, gets the state. */
int state_note_checkout(const struct state *state, const struct repo *repo, struct error *err);

/* The path, which the caller frees, of what is stored about a subject: DIR/KIND/DIGEST. */
char *state_file_for(const char *dir, const char *kind, const char *subject);

/* Creates the repository's directory, if need be. */
int state_create(const struct state *state, struct error *err);

/* Creates it and waits for its lock. Returns a descriptor; closing that releases the lock. */
int state_lock(const struct state *state, struct error *err);

/* The same for config_dir. */
int state_lock_config(const struct state *state, struct error *err);

/* These record that a sandbox could write below dir, and ask whether one could write path. */
int state_note_writable(const struct state *state, const char *dir, struct error *err);
bool state_was_writable(const struct state *state, const char *path);

/*
 * The directory above this repository that another's sandbox could write, or NULL. The caller
 * frees it.
 */
char *state_find_maker(const struct state *state);

/* Says what follows from a sandbox's having been able to write dir, and how to take that back. */
void state_explain_writable(const struct state *state, const char *dir);

/* Appends the directories in which a checkout's sandbox can write under any policy. */
void state_list_roots(struct strv *roots, const struct state *state, const char *root,
		      const char *common_dir);

/* For repo_open(). */
repo_trust state_trusts;

/* Takes an exclusive lock. It waits only for a holder that is soon done, such as a listing. */
bool state_try_lock(int fd);

/* Appends the directories in parent that a run holds the lock of. */
void state_list_locked(struct strv *dirs, const char *parent);

/* Appends the directory of each live run of a repository. A directory's name is its run's id. */
void state_list_live(struct strv *dirs, const char *state_dir);
