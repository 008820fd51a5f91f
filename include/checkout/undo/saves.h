#pragma once

/* A save is the record of one run, or of one undo: its checkpoints, from start to end. */

#include "base/clock.h"
#include "checkout/orders.h"
#include "checkout/undo/snapshot.h"

#define SAVE_FORMAT 2

/* What the supervisor tells a process that works on the saves. plan/saves_process.c is its side. */
struct undo {
	const char *root, *common_dir;
	const char *git_dir;  /* NULL if the checkout has lost its `.git`, until save_adopt() */
	const char *excludes; /* the user's own ignore file */
	const char *git;      /* NULL if there is none that can be trusted */
	struct strv git_env;
	bool has_alternates;		   /* it may read all of them that it will be allowed to */
	struct strv precious, rebuildable; /* the presets' patterns of those names */
	struct store *store;
	struct progress progress;
};

/* Takes the fields with which such a process's first order starts, and opens the store. */
int undo_open(struct undo *undo, struct order *order, struct error *err);

bool undo_is_precious(const struct undo *undo, const char *path);

/* Whether a name on the path is one that a build makes. It counts only for what git ignores. */
bool undo_is_rebuildable(const struct undo *undo, const char *path);

/* An entry's path as an absolute one, and the reverse. The caller frees the first. */
char *undo_locate(const struct undo *undo, const char *path);
const char *undo_name(const struct undo *undo, const char *absolute);

/* The numbers of these two are stored, and fixed. */
enum checkpoint_kind {
	CHECKPOINT_LAUNCH,
	CHECKPOINT_TIMED,
	CHECKPOINT_BEFORE_TOOL,
	CHECKPOINT_AFTER_TOOL,
	CHECKPOINT_END,
};

/* Who made a step, which is the changes between two checkpoints. */
enum author {
	AUTHOR_UNKNOWN, /* the command has no hooks, or has not called one */
	AUTHOR_AGENT,	/* a tool call was open */
	AUTHOR_USER,	/* none was, or the run was paused */
};

/* There is one only where something has changed, but for the launch and the end. */
struct checkpoint {
	int64_t number; /* the N of RUN.N: 0 for the launch, and with gaps once they are thinned */
	int64_t time;
	enum checkpoint_kind kind;
	enum author author; /* of the step that ends here; thinning joins only one author's steps */
	char *call;	 /* the tool call that is next or open or just over, or NULL; untrusted */
	bool ends_turn;	 /* the agent waited for the user here, so it is not thinned */
	bool holds_loss; /* the next step may have destroyed work, so it is not thinned */
	/* A whole snapshot at the launch and the end. Else it has only what the step changed. */
	struct id snapshot;
};

/*
 * Its texts last until saves_release(). An undo's is a start and an end, and lasts for 30 days
 * outside `keep` and `size`, as does the store's aside/RUN.
 */
struct save {
	const char *file;
	const char *run, *command;
	const char *undoes;			 /* for an undo, the run that it undid; else NULL */
	const char *root, *git_dir, *common_dir; /* as read; save_write() takes the checkout's */
	int64_t time;
	int64_t began_ns;     /* by the clock of files, or 0 */
	int64_t undoes_after; /* for an undo, the newest checkpoint that the run had then */
	struct id start, end; /* there is no end while the run is live, or if it was killed */
	bool changed;	      /* at any time between the two */
	bool changed_work;    /* more than ignored files */
	bool holds_loss;
	/* The oldest first. Once read, it begins with `start`, and ends with `end` if that is set.
	 */
	struct checkpoint *checkpoints;
	size_t checkpoint_count;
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

/* The end, or else the latest so far. A save with a `problem` has none. */
struct checkpoint *save_newest(const struct save *save);

/* With `until`, a worktree or a run, it stops at the newest save of that, and returns it. */
struct save *saves_list(struct saves *saves, const struct store *store, const char *until);

/* The store follows a repository that is moved, and so do the paths of its saves. */
void saves_follow_move(struct saves *saves, const struct undo *undo);

void saves_release(struct saves *saves);

/* Loads the checkout as it was at a checkpoint. A file that was dropped to fit is OMIT_OVER_SIZE.
 */
int checkpoint_load(struct snapshot *snapshot, const struct store *store, const struct save *save,
		    const struct checkpoint *checkpoint, struct error *err);

/*
 * Takes `state` from the checkpoint before to this one. `before` and `after`, which start empty,
 * get the two sides of only the paths that differ. They may differ only in a role or a stamp.
 * Passed again with the next checkpoint, they get the two sides of both steps together.
 */
int checkpoint_step(struct snapshot *state, const struct store *store,
		    const struct checkpoint *checkpoint, struct snapshot *before,
		    struct snapshot *after, struct error *err);

/* Drops every other old checkpoint that nothing protects, if there are over `most` of those. */
bool checkpoints_thin(struct save *save, struct store *store, size_t most);
