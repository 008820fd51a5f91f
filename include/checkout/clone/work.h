#pragma once

/*
 * The work in one repository of a private copy. git sees it through a view, as checkout/undo/git.h
 * describes, and only by commands that enter no submodule. So nothing that the agent has written
 * is run, and the copy is not changed.
 */

#include "checkout/undo/git.h"

#define PEELED "%(if)%(*objectname)%(then)%(*objectname)%(else)%(objectname)%(end)"

struct work {
	struct undo undo;   /* with this repository's directories in the copy */
	const char *real;   /* its common directory in the user's checkout; NULL to store nothing */
	const char *config; /* the user's settings that bear on a commit */
	const char
		*prefix; /* its worktree's name in the top one, with a slash unless it is empty */
	const struct strv *withheld; /* names in the top one that were not copied */

	/* Each submodule that is done: its name in the top worktree, and then its tip. */
	struct strv *submodules;

	bool has_worktree; /* a submodule may have been deinitialised */

	char *view;
	char *head;	  /* the commit that is checked out, or NULL */
	struct strv refs; /* "COMMIT NAME", with made-up names for stash entries and worktrees */
	int64_t newest_s; /* of the files that are not committed, or when the copy was made */
};

/* Runs git in a view, and appends its output, split at NULs with `-z` and else at line ends. */
int work_ask(const struct work *work, const char *view, const char *const *args,
	     const struct buf *input, struct strv *items, struct error *err);

/* Sends CLONE_LEFT_OUT for a file of this repository. */
void work_leave_out(const struct work *work, const char *name, const char *why);

/* Makes the view, and reads HEAD and the refs. */
int work_open(struct work *work, struct error *err);

/*
 * Lists, sorted, how the view's index differs from HEAD. For each file that is ":MODE MODE ID ID
 * STATUS", with HEAD's first, and then a tab and its name.
 */
int work_list_staged(const struct work *work, struct strv *changes, struct error *err);

/*
 * Has the view's index take the state of the worktree, and lists it as above. It sends
 * CLONE_LEFT_OUT for what no commit should hold.
 */
int work_stage(struct work *work, struct strv *changes, struct error *err);

/*
 * Sets `tip`, which the caller frees, to a commit of that index, or to HEAD if that will do.
 * `record_file` lists the commits that were made so, each with the HEAD of its time.
 */
int work_commit(struct work *work, bool has_changes, const struct strv *start_ids,
		const char *record_file, char **tip, struct error *err);

/* Appends the files that differ between two trees. `from` may be NULL. */
int work_list_changed(const struct work *work, const char *from, const char *to, struct strv *names,
		      struct error *err);

/* A view of the user's repository, with objects of its own. The caller frees it. */
char *work_view_real(const struct work *work, struct error *err);

/*
 * Stores the commits of `tips` in the user's repository, if git finds no fault in them. `novel`
 * gets those that its refs lack.
 */
int work_send(const struct work *work, const struct strv *tips, struct strv *novel,
	      struct error *err);

/* Appends the LFS pointer of a file, and stores its content in the user's repository, if any. */
int work_store_lfs(const struct work *work, const char *path, struct buf *pointer,
		   struct error *err);
