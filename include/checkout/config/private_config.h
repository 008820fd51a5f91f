#pragma once

/*
 * `git config` inside writes a private copy of each config file. The two are merged under git's
 * lock, into the copy during the run and into the real file at its end. On macOS most commands of
 * git read the real file, so there the safe changes are stored at once, and the rest are published
 * in a file that git includes.
 */

#include "checkout/orders.h"
#include "plan/plan.h"

struct private_config {
	char *path;		/* the real file; it may be replaced when the checkout has moved */
	const char *copy;	/* the file that git inside writes */
	mode_t mode;		/* the real file's at launch */
	size_t bytes_at_launch; /* of the real file */
	struct buf base;	/* what the copy would hold, had the agent changed nothing */
	uint64_t stamp;		/* of the real file that base came from */
	json_t *protected;	/* what the user's edits protect, from the launch up to base */
	struct gitconfig conflicts; /* the agent's changes that those edits have replaced */
	char *additions;	    /* macOS: that file; otherwise NULL */
	uint64_t published;	    /* the stamp of the copy that it was made from */
	bool is_main; /* the repository's own config, and not a submodule's or a worktree's */
	bool redact;  /* passwords in remotes' URLs are lent, so the copy does without them */
};

struct gitcopies {
	const char *hooks_path; /* from an earlier run; the main copy starts with it. Or NULL. */
	struct private_config *items;
	size_t len, turn;
	uint64_t next_refresh_ns;
	int lock_wait_ms; /* how much longer the exit may wait for locks; 0 before that */
};

/* The order says whether to redact, and gives the core.hooksPath that an earlier run has kept. */
int gitcopies_create(struct gitcopies *copies, const struct checkout *checkout,
		     const struct plan *plan, struct order *order, struct error *err);

/*
 * Brings what the user has changed outside into the copies. It never waits: a copy that is locked
 * or damaged, or whose turn it is not, stays as it is until a later call. With `all`, as after the
 * run was suspended, it is every copy's turn.
 */
void gitcopies_refresh(struct gitcopies *copies, bool all);

/* After the sandbox has exited, applies the safe changes to the real file and reports the rest. */
void gitcopies_finish(struct gitcopies *copies);

/* Whether a git directory's config holds a login, which a private copy would leave out. */
bool gitcopies_has_login(const char *git_dir);

/* Appends a real file's text as the agent may see it. */
void gitcopies_add_visible(struct buf *out, const struct buf *real, bool redacts);
