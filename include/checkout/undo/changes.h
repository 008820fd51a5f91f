#pragma once

/* What differs between a checkpoint and the checkout as it is now, and what an undo does. */

#include "checkout/undo/git.h"

/* Why an undo leaves a change as it is. */
enum keep_reason {
	KEEP_NONE,
	/* It is the user's. */
	KEEP_YOURS,	/* it was made between tool calls */
	KEEP_LATER,	/* it was made after the run ended */
	KEEP_READ_ONLY, /* the sandbox could not have made it */
	KEEP_COMMITTED, /* the agent made it, and the user has committed it */
	KEEP_PUSHED,
	/* Reversing it could do harm. */
	KEEP_OTHERS,  /* it is, or may be, another worktree's */
	KEEP_UNSAVED, /* one side was left out */
	KEEP_IN_USE,  /* a process has it open for writing */
	KEEP_BLOCKED, /* something that stays is in the way */
	KEEP_TIED,    /* it makes sense only with something that stays */

	KEEP_UNNAMED,  /* the user asked for other paths */
	KEEP_NEEDLESS, /* a new object, or a file of refs that are set through git */
};

/* What an undo does about a file or a ref. */
struct fate {
	enum keep_reason kept;
	enum author by;	  /* of the last change to it in the run */
	bool after_agent; /* it is kept as the user's, but the agent had changed it before */
	bool later;	  /* it has changed since the run ended */
	bool to_yours;	  /* `before` is the user's last version, and not the checkpoint's */
};

struct file_change {
	const char *path;
	const struct entry *before, *now; /* either may be NULL */
	struct file_change *parent;	  /* its directory's, if that changed too */
	struct fate fate;
	uint64_t offset; /* in `extracted`, for content that came from git */
	bool is_counted;
	size_t lines_added, lines_removed;
};

struct ref_change {
	const char *name;	  /* "HEAD", a full name, or a stash entry's id */
	const char *before, *now; /* an id, "ref: NAME", or a stash entry's message; or NULL */
	bool is_stash;
	bool lost;	/* no ref leads to one of its commits any more, or to a rewritten one */
	bool is_part;	/* of the history that another change has lost */
	bool elsewhere; /* another worktree has it checked out, or had */
	bool is_own;	/* this worktree has it checked out, or had */
	struct fate fate;
	const struct checkpoint *from; /* for the exit report: the last that had `before` */
};

/* They are never freed. */
struct refs {
	json_t *values; /* by the key that refs.h describes */
	json_t *heads;	/* for each branch of another worktree, the path of its HEAD */
	char *view;
	bool readable, is_reftable;
	struct error problem; /* if git was asked, and failed */
};

/* What the user named. Both lists are empty for everything. */
struct selection {
	struct strv paths; /* as entries have them; "" is the whole worktree */
	struct strv refs;  /* "refs/stash" stands for its entries */
	bool all;	   /* the user's own changes too */
};

struct changes {
	const struct checkpoint *from; /* may be set before changes_open(); else the launch */
	struct undo *undo;
	struct save *save;
	struct selection selection;
	struct snapshot before, now;
	struct snapshot *interrupted; /* the start of this save's unfinished undo, or NULL */

	struct file_change *files; /* sorted by path */
	size_t file_count;
	struct ref_change *refs; /* the stash's entries come the newest first */
	size_t ref_count;
	json_t *ref_positions;
	struct refs refs_before, refs_now; /* not read unless their files have changed */

	/* For each worktree inside this one that counts as part of it, its top and its git dir. */
	struct strv inner;
	bool has_other_worktrees;
	bool repository_lost;  /* git can no longer read what it could */
	bool refs_through_git; /* some must stay as they are, so their files cannot be put back */

	struct snapshot gone_objects; /* those that only later checkpoints have; not sorted */
	char *saved_objects;	      /* see changes_lay_out_objects() */
	size_t gone_laid_out;
	int extracted;
};

/*
 * Adopts the save, and loads the checkpoint. It may return as git_send_alternates() does. A process
 * has one such comparison, which is never released.
 */
int changes_open(struct changes *changes, struct undo *undo, struct save *save, struct error *err);

/* Then scans the checkout, and compares. `resumed` is the save's interrupted undo, or NULL. */
int changes_find(struct changes *changes, const struct save *resumed, struct error *err);

/* Scans how an undo that began at `now` has left the checkout, and stores that. */
int changes_scan_end(const struct changes *changes, struct id *id, struct error *err);

/* The comparisons of changes_find(), for a caller that has filled `before` and `now`. */
void changes_compare_files(struct changes *changes);
int changes_compare_refs(struct changes *changes, struct error *err);

/* Appends what differs between two snapshots, in order. */
void changes_diff(struct file_change **files, size_t *count, const struct snapshot *before,
		  const struct snapshot *now);

/* Sorts `files`, and gives each its parent. */
void changes_link_files(struct changes *changes);

/* Makes or completes `saved_objects`, an object directory of `before` and `gone_objects`. */
int changes_lay_out_objects(struct changes *changes, struct error *err);

/* git_view() of the refs in a common directory, with the live objects and `saved_objects`. */
char *changes_view(const struct changes *changes, const char *refs_dir, bool is_reftable,
		   struct error *err);

/* The entry that says what a change is about: the saved one, if there is one. */
const struct entry *change_entry(const struct file_change *change);
struct file_change *changes_find_file(const struct changes *changes, const char *path);
struct ref_change *changes_find_ref(const struct changes *changes, const char *key);

/* The longest of the named paths that covers a path, or NULL. `.` means the files, as to git. */
const char *changes_named(const struct changes *changes, const char *path);
bool changes_names_ref(const struct changes *changes, const struct ref_change *ref);

/* Whether an entry is in the common git directory, and not in a submodule's or a worktree's. */
bool changes_is_common(const struct changes *changes, const struct entry *entry);

/* Whether it is in this worktree's git directory, or belongs to another worktree. */
bool changes_is_own(const struct changes *changes, const struct entry *entry);
bool changes_is_foreign(const struct changes *changes, const struct entry *entry);

/* The entry of a name in a git directory, or NULL. */
const struct entry *changes_git_entry(const struct changes *changes,
				      const struct snapshot *snapshot, const char *git_dir,
				      const char *name);
