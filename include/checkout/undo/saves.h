#pragma once

/* A save is the record of one run, or of one undo: its snapshots from before and after. */

#include "base/clock.h"
#include "checkout/orders.h"
#include "checkout/undo/snapshot.h"

#define SAVE_FORMAT 1

/* What the supervisor tells a process that works on the saves. plan/saves_process.c is its side. */
struct undo {
	const char *root, *common_dir;
	const char *git_dir;  /* NULL if the checkout has lost its `.git`, until save_adopt() */
	const char *excludes; /* the user's own ignore file */
	const char *git;      /* NULL if there is none that can be trusted */
	struct strv git_env;
	bool has_alternates;  /* it may read all of them that it will be allowed to */
	struct strv precious; /* the presets' patterns of that name */
	struct store *store;
	struct progress progress;
};

/* Takes the fields with which such a process's first order starts, and opens the store. */
int undo_open(struct undo *undo, struct order *order, struct error *err);

bool undo_is_precious(const struct undo *undo, const char *path);

/* An entry's path as an absolute one, and the reverse. The caller frees the first. */
char *undo_locate(const struct undo *undo, const char *path);
const char *undo_name(const struct undo *undo, const char *absolute);

/* Its texts last until the process ends. */
struct save {
	const char *file;
	const char *run, *command;
	const char *undoes;			 /* for an undo, the run that it undid; else NULL */
	const char *root, *git_dir, *common_dir; /* as read; save_write() takes the checkout's */
	int64_t time;
	struct id start, end;  /* there is no end while the run is live, or if it was killed */
	bool changed;	       /* between the two */
	struct error *problem; /* if the file cannot be read; then only `file` and `run` are set */
	bool is_newer;	       /* the problem is its format */
};

struct saves {
	struct save *items; /* the newest first */
	size_t len;
};

/*
 * A reader wrote the save's record, and may have been hijacked. This fails unless the record is
 * sound and of the supervisor's checkout. `undo` then gets its git directory and its kind of id.
 */
int save_adopt(const struct save *save, struct undo *undo, struct error *err);

/* Writes the record atomically. The first call gives it its file, as the newest. */
int save_write(struct save *save, const struct undo *undo, struct error *err);

/* With `until`, a worktree or a run, it stops at the newest save of that, and returns it. */
struct save *saves_list(struct saves *saves, const struct store *store, const char *until);

/*
 * Drops saves beyond `keep` or `size`, but for the newest and those of the live runs, and frees
 * what only they needed. It does nothing while another process has the store open. Close it next.
 */
void saves_trim(struct store *store, const struct strv *live, size_t keep, uint64_t size);
