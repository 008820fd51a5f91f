#pragma once

/* What differs between a save and the checkout as it is now, and what an undo does about each. */

#include "checkout/undo/git.h"

/* Why an undo leaves a change as it is. */
enum keep_reason {
	KEEP_NONE,
	KEEP_LATER,    /* it was made after the run ended */
	KEEP_OTHERS,   /* it is, or may be, another worktree's */
	KEEP_YOURS,    /* the sandbox could not have made it */
	KEEP_UNSAVED,  /* one side was left out */
	KEEP_BLOCKED,  /* something that stays is in the way */
	KEEP_TIED,     /* it makes sense only with a HEAD or a branch that stays */
	KEEP_UNNAMED,  /* the user asked for other paths */
	KEEP_NEEDLESS, /* a new object, or a file of refs that are set through git */
};

struct file_change {
	const char *path;
	const struct entry *before, *now; /* either may be NULL */
	struct file_change *parent;	  /* its directory's, if that changed too */
	bool later;
	enum keep_reason kept;
	uint64_t offset; /* in `extracted`, for content that came from git */
};

struct ref_change {
	char *name;	    /* "HEAD", a full name, or a stash entry's id */
	char *before, *now; /* an id, "ref: NAME", or a stash entry's message; or NULL */
	bool is_stash, later;
	bool lost;	/* no ref leads to one of its commits any more, or to a rewritten one */
	bool elsewhere; /* another worktree has it checked out, or had */
	bool is_own;	/* this worktree has it checked out, or had */
	enum keep_reason kept;
};

struct changes {
	struct undo *undo;
	struct save *save;
	struct snapshot before, end, now;
	struct snapshot *interrupted; /* the start of this save's unfinished undo, or NULL */

	struct file_change *files; /* sorted by path */
	size_t file_count;
	struct ref_change *refs; /* the stash's entries come last, the newest first */
	size_t ref_count;
	json_t *refs_before, *refs_now; /* the value of each ref, or NULL if none was read */

	bool has_other_worktrees;
	bool repository_lost;	   /* git can no longer read what it could */
	bool refs_unreadable;	   /* in the save, so that they can only be treated as files */
	struct error refs_problem; /* what git said of them, if it was asked */
	bool refs_through_git; /* some must stay as they are, so their files cannot be put back */
	bool uses_reftable;
	char *saved_objects; /* git_lay_out_objects() of `before`, once views need them */
	int extracted;
};

/*
 * Adopts the save, and loads its first snapshot. It may return as git_send_alternates() does. A
 * process has one such comparison, which is never released.
 */
int changes_open(struct changes *changes, struct undo *undo, struct save *save, struct error *err);

/* Then scans the checkout, and compares. `resumed` is the save's interrupted undo, or NULL. */
int changes_find(struct changes *changes, const struct save *resumed, struct error *err);

/* Scans how a run or an undo that began at `start` has left the checkout, and stores that. */
int changes_scan_end(const struct changes *changes, struct snapshot *end,
		     const struct snapshot *start, struct id *id, struct error *err);

/* The comparisons of changes_find(), for a caller that has filled `before` and `now`. */
void changes_compare_files(struct changes *changes);
int changes_compare_refs(struct changes *changes, struct error *err);

/* git_view() of the refs in a common directory, with the live objects and `saved_objects`. */
char *changes_view(const struct changes *changes, const char *refs_dir, struct error *err);

/* The entry that says what a change is about: the saved one, if there is one. */
const struct entry *change_entry(const struct file_change *change);
struct file_change *changes_find_file(const struct changes *changes, const char *path);
struct ref_change *changes_find_ref(const struct changes *changes, const char *name);

/* Whether an entry is in the common git directory, and not in a submodule's or a worktree's. */
bool changes_is_common(const struct changes *changes, const struct entry *entry);

/* The entry of a name in a git directory, or NULL. */
const struct entry *changes_git_entry(const struct changes *changes,
				      const struct snapshot *snapshot, const char *git_dir,
				      const char *name);

/* Appends a line for git's --stdin for each ref that has an id. */
void changes_add_tips(struct buf *input, json_t *refs, const char *prefix);
